#include "sentry/fs/gofer/space.h"

#include "base/checked.h"
#include "sentry/account/quota.h"

#define BLOCK_BYTES ((off_t)4096)
// Beyond any file system, and low enough to round and add.
#define LARGEST_SIZE ((off_t)1 << 61)

static off_t cost_of(off_t size)
{
	return (off_t)align_up((uint64_t)max_i64(min_i64(size, LARGEST_SIZE), 1), BLOCK_BYTES);
}

int space_take_name(void)
{
	if (quota_disk_room() < BLOCK_BYTES)
		return quota_disk_refuse();
	quota_disk_change(DISK_HOST, BLOCK_BYTES);
	return 0;
}

void space_return_name(void)
{
	quota_disk_change(DISK_HOST, -BLOCK_BYTES);
}

off_t space_furthest_end(const struct gofer_node *node)
{
	if (quota_limit(LIMIT_DISK) == UNLIMITED)
		return INT64_MAX;
	return cost_of(node->counted_size) + (off_t)align_down(quota_disk_room(), BLOCK_BYTES);
}

int space_extend(struct gofer_node *node, off_t end)
{
	if (end > space_furthest_end(node))
		return quota_disk_refuse();
	space_settle(node, max_i64(node->counted_size, end));
	return 0;
}

void space_settle(struct gofer_node *node, off_t size)
{
	quota_disk_change(DISK_HOST, cost_of(size) - cost_of(node->counted_size));
	node->counted_size = size;
}

int space_allow_copy(const struct gofer_node *node)
{
	if (node->object || !grant_of(&node->inode)->is_staged || !inode_is_regular(&node->inode))
		return 0;
	return (uint64_t)cost_of(node->inode.attributes.size) > quota_disk_room() ? quota_disk_refuse() : 0;
}

void space_count_copy(off_t size)
{
	quota_disk_change(DISK_HOST, cost_of(size));
}

void space_release(const struct gofer_node *node)
{
	quota_disk_change(DISK_HOST, -cost_of(inode_is_regular(&node->inode) ? node->counted_size : 0));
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
