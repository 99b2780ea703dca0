#include "sentry/fs/gofer/node.h"
#include "sentry/fs/gofer/cache/cache.h"

#include <errno.h>

#include "base/alloc.h"
#include "sentry/fs/gofer/host_file.h"
#include "sentry/fs/gofer/identity.h"
#include "sentry/fs/gofer/space.h"

static struct hash_table nodes;

static uint64_t identity_hash(const struct gofer_grant *grant, const struct fs_attributes *host)
{
	return hash_u64(host->inode ^ host->device << 32 ^ (uint64_t)grant->index << 48);
}

static bool times_differ(struct timespec known, struct fs_time host)
{
	return known.tv_sec != host.seconds || known.tv_nsec != host.nanoseconds;
}

static bool has_number(const struct gofer_node *node, const struct fs_attributes *host)
{
	return node->host_device == host->device && node->inode.attributes.number == host->inode;
}

// The host gives the number of a deleted file to the next new one.
bool node_is(const struct gofer_node *node, const struct fs_attributes *host)
{
	const struct attributes *known = &node->inode.attributes;
	if (grant_of(&node->inode)->is_single_file)
		return S_ISREG(host->mode);
	if (!has_number(node, host) || ((known->mode ^ host->mode) & S_IFMT))
		return false;
	return !known->born.tv_sec || !host->born.seconds || !times_differ(known->born, host->born);
}

static void unlist(struct gofer_node *node)
{
	if (node->listed)
		hash_remove(&nodes, &node->by_identity);
	node->listed = false;
}

static struct gofer_node *find_node(const struct gofer_grant *grant, const struct fs_attributes *host)
{
	hash_for_each_match(node, &nodes, identity_hash(grant, host), struct gofer_node, by_identity) {
		if (grant_of(&node->inode) != grant || !has_number(node, host))
			continue;
		if (node_is(node, host))
			return node;
		unlist(node);
		break;
	}
	return NULL;
}

static void take_identity(struct gofer_node *node, const struct fs_attributes *host)
{
	unlist(node);
	node->host_device = host->device;
	node->object = host->object;
	node->inode.attributes.number = host->inode;
	node->inode.attributes.device = identity_device(host->device);
	node->inode.attributes.born = fs_time_to_timespec(host->born);
	hash_insert(&nodes, &node->by_identity, identity_hash(grant_of(&node->inode), host));
	node->listed = true;
}

struct inode *node_obtain(struct gofer_grant *grant, const struct fs_attributes *host, nanos asked_at)
{
	struct gofer_node *node = find_node(grant, host);
	if (node) {
		inode_get(&node->inode);
	} else {
		node = mem_alloc(sizeof *node);
		if (!node)
			return NULL;
		inode_init(&node->inode, &grant->filesystem, &gofer_inode_ops, host->mode);
		take_identity(node, host);
	}
	node_update(node, host, asked_at);
	return &node->inode;
}

static void forget_content(struct gofer_node *node)
{
	mem_free(TAKE(node->target));
	host_files_uncache(node);
}

void node_update(struct gofer_node *node, const struct fs_attributes *host, nanos asked_at)
{
	// A file is copied only once, so an answer without the copy is an old one.
	if (!node_is(node, host) || host->object < node->object)
		return;
	if (host->object > node->object) {
		space_count_copy(node, (off_t)host->size);
		node->object = host->object;
		node->generation++;
		forget_content(node);
	} else if (asked_at < node->known_at) {
		return;
	}
	struct attributes *known = &node->inode.attributes;
	if (!node->known_at)
		known->born = fs_time_to_timespec(host->born);
	node->known_at = asked_at;
	known->size = (int64_t)host->size;
	known->blocks = (int64_t)host->blocks;
	// What the host does to a file is not the workload's doing.
	if (node->inode.writers <= 0)
		node->counted_size = known->size;
	if (node->changed_alone)
		return;
	if (times_differ(known->changed, host->changed) || !has_number(node, host))
		forget_content(node);
	known->number = host->inode;
	known->mode = host->mode & (S_IFMT | ALLPERMS);
	known->uid = host->uid;
	known->gid = host->gid;
	known->links = host->links;
	known->special_device = host->special_device;
	known->accessed = fs_time_to_timespec(host->accessed);
	known->modified = fs_time_to_timespec(host->modified);
	known->changed = fs_time_to_timespec(host->changed);
	identity_apply(known);
}

void node_become(struct gofer_node *node, const struct fs_attributes *host)
{
	bool is_another = !node_is(node, host) || host->object < node->object;
	if (is_another && !((node->inode.attributes.mode ^ host->mode) & S_IFMT)) {
		take_identity(node, host);
		node->generation++;
		forget_content(node);
	}
	// Whatever was asked for while our call was under way may be older.
	node_update(node, host, clock_now());
}

void node_outdate(struct gofer_node *node)
{
	node->outdated_at = clock_now();
}

bool node_is_fresh(const struct gofer_node *node)
{
	return node->known_at > node->outdated_at && clock_now() - node->known_at < node_lifetime(node);
}

void node_unlinked(struct gofer_node *node)
{
	struct attributes *known = &node->inode.attributes;
	// An fstat since the host removed the name has already counted that.
	bool counted = node->known_at > node->outdated_at && !node_is_layered(node);
	if (inode_is_folder(&node->inode))
		known->links = 0;
	else if (known->links && !counted)
		known->links--;
	if (known->links && !node_awaits_copy(node))
		space_return_name();
	node->has_lost_a_name = true;
	node_outdate(node);
	host_files_uncache(node);
	if (!known->links && !node->open_count) {
		cache_drop_if_removed(node);
		unlist(node);
		identity_forget(known);
	}
}

void node_release(struct inode *inode)
{
	struct gofer_node *node = node_of(inode);
	if (node->has_lost_a_name && !inode->attributes.links)
		space_release(node);
	unlist(node);
	forget_content(node);
	mem_free(node);
}

static bool uses_link(const struct dentry *dentry)
{
	return dentry_is_removed(dentry) && node_of(dentry->inode)->link_folder;
}

bool node_has_name(const struct dentry *dentry)
{
	const struct gofer_node *node = node_of(dentry->inode);
	return node->unnamed_handle || !dentry_is_removed(dentry) ||
	       (node->link_folder && node->inode.attributes.links);
}

void node_add_name(struct gofer_call *call, const struct dentry *dentry)
{
	const struct gofer_node *node = node_of(dentry->inode);
	if (uses_link(dentry))
		gofer_call_add_name(call, node->link_folder, name_of(node->link_name));
	else
		gofer_call_add_name(call, dentry, NO_LEAF);
	buffer_add_u64(&call->wire.request, dentry->parent ? node->inode.attributes.number : 0);
}

struct gofer_call node_call_begin(enum fs_operation operation, const struct dentry *dentry)
{
	struct gofer_call call = gofer_call_begin(operation, grant_of(dentry->inode));
	uint64_t handle = node_of(dentry->inode)->unnamed_handle;
	buffer_add_u64(&call.wire.request, handle);
	if (!handle)
		node_add_name(&call, dentry);
	return call;
}

int node_call_result(struct dentry *dentry, int result)
{
	if (result != -ENOENT && result != -ESTALE && result != -ENOTDIR && result != -ELOOP)
		return result;
	if (!dentry->parent)
		return result;
	for (struct dentry *part = dentry; part->parent; part = part->parent)
		dentry_expire(part);
	return -ESTALE;
}

void node_remember_link(struct gofer_node *node, struct dentry *folder, struct name name)
{
	char *text = node->open_count ? mem_strndup(name.text, name.length) : NULL;
	if (!text)
		return;
	SCOPED_DENTRY struct dentry *old_folder = node->link_folder;
	mem_free(node->link_name);
	node->link_folder = dentry_get(folder);
	node->link_name = text;
}

void node_forget_link(struct gofer_node *node)
{
	mem_free(TAKE(node->link_name));
	dentry_put(TAKE(node->link_folder));
}
