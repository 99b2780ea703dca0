#include "sentry/fs/gofer/space.h"

#include "base/checked.h"
#include "sentry/account/quota.h"

#define BLOCK_BYTES ((off_t)4096)
// Beyond any file system, and low enough to round and add.
#define LARGEST_SIZE ((off_t)1 << 61)

static off_t all_left_behind;

static off_t cost_of(off_t size)
{
	return (off_t)align_up((uint64_t)max_i64(min_i64(size, LARGEST_SIZE), 1), BLOCK_BYTES);
}

static int take(off_t bytes)
{
	if (quota_disk_room() < (uint64_t)bytes)
		return quota_disk_refuse();
	quota_disk_change(DISK_HOST, bytes);
	return 0;
}

int space_take_name(void)
{
	return take(BLOCK_BYTES);
}

void space_return_name(void)
{
	quota_disk_change(DISK_HOST, -BLOCK_BYTES);
}

int space_take_bytes(size_t size)
{
	return take((off_t)size);
}

// What the file would give back if it went now.
static off_t charge_of(const struct gofer_node *node)
{
	return node_awaits_copy(node) ? 0 : cost_of(inode_is_regular(&node->inode) ? node->counted_size : 0);
}

off_t space_furthest_end(const struct gofer_node *node)
{
	if (quota_limit(LIMIT_DISK) == UNLIMITED)
		return INT64_MAX;
	return charge_of(node) + (off_t)align_down(quota_disk_room(), BLOCK_BYTES);
}

int space_extend(struct gofer_node *node, off_t end)
{
	if (end > space_furthest_end(node))
		return quota_disk_refuse();
	space_reach(node, end);
	return 0;
}

void space_settle(struct gofer_node *node, off_t size)
{
	off_t before = charge_of(node);
	node->counted_size = size;
	quota_disk_change(DISK_HOST, charge_of(node) - before);
}

void space_reach(struct gofer_node *node, off_t end)
{
	if (end > node->counted_size)
		space_settle(node, end);
}

int space_begin_copy(struct gofer_node *node, off_t size)
{
	off_t more = max_i64(cost_of(size) - node->held_for_copy, 0);
	int error = take(more);
	if (error)
		return error;
	node->held_for_copy += more;
	node->copiers++;
	return 0;
}

void space_end_copy(struct gofer_node *node)
{
	if (--node->copiers > 0)
		return;
	quota_disk_change(DISK_HOST, -node->held_for_copy);
	node->held_for_copy = 0;
}

void space_count_copy(struct gofer_node *node, off_t size)
{
	quota_disk_change(DISK_HOST, cost_of(size) - node->held_for_copy);
	node->held_for_copy = 0;
	node->counted_size = size;
}

int space_allow_move(void)
{
	return all_left_behind && quota_disk_room() < BLOCK_BYTES ? quota_disk_refuse() : 0;
}

void space_leave_behind(struct gofer_node *node)
{
	off_t cost = node->open_count ? charge_of(node) : 0;
	node->left_behind += cost;
	all_left_behind += cost;
	quota_disk_change(DISK_HOST, cost);
}

void space_close(struct gofer_node *node)
{
	quota_disk_change(DISK_HOST, -node->left_behind);
	all_left_behind -= node->left_behind;
	node->left_behind = 0;
}

void space_release(const struct gofer_node *node)
{
	quota_disk_change(DISK_HOST, -charge_of(node));
}

void space_show(struct statfs *usage)
{
	if (usage->f_bsize <= 0)
		return;
	uint64_t room = quota_disk_room() / (uint64_t)usage->f_bsize;
	usage->f_blocks = min_size(usage->f_blocks, quota_limit(LIMIT_DISK) / (uint64_t)usage->f_bsize);
	usage->f_bfree = min_size(usage->f_bfree, room);
	usage->f_bavail = min_size(usage->f_bavail, room);
}
