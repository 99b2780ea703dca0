#include "sentry/fs/gofer/follow.h"

#include "sentry/fs/gofer/cache/cache.h"
#include "sentry/mm/moved.h"

static bool awaits_successor(const struct host_file *file, uint32_t access)
{
	return file->access == access && !file->successor && !host_file_is_current(file);
}

static bool any_awaits_successor(const struct gofer_node *node, uint32_t access)
{
	list_for_each(file, &node->host_files, struct host_file, of_node) {
		if (awaits_successor(file, access))
			return true;
	}
	return false;
}

static void open_successor(struct gofer_node *node, const struct dentry *dentry, struct name leaf,
			   uint32_t access)
{
	struct host_opening opening;
	if (host_file_open(dentry, leaf, access, 0, &opening) < 0)
		return;
	SCOPED_HOST_FILE struct host_file *successor = opening.file;
	node_become(node, &opening.attributes);
	host_file_attach(successor, node);
	list_for_each(file, &node->host_files, struct host_file, of_node) {
		if (file != successor && awaits_successor(file, access))
			file->successor = host_file_get(successor);
	}
	if (access == FS_OPEN_READ && successor->fd >= 0)
		mm_announce_move();
}

void follow_open_files(struct gofer_node *node, const struct dentry *dentry, struct name leaf)
{
	// Opening for writing may take yet another copy, so the readers come last.
	static const uint32_t accesses[] = {FS_OPEN_READ | FS_OPEN_WRITE, FS_OPEN_WRITE, FS_OPEN_READ};
	for (size_t i = 0; i < ARRAY_SIZE(accesses) && node->generation && node->open_count; i++) {
		if (any_awaits_successor(node, accesses[i]))
			open_successor(node, dentry, leaf, accesses[i]);
	}
	if (node->generation)
		cache_follow(node);
}

void follow_result(struct gofer_node *node, const struct dentry *dentry, struct name leaf,
		   const struct fs_attributes *host)
{
	node_become(node, host);
	follow_open_files(node, dentry, leaf);
}

void follow_last_write(struct dentry *dentry)
{
	struct gofer_node *node = node_of(dentry->inode);
	if (!node->object || grant_of(dentry->inode)->is_staged || !node_has_name(dentry))
		return;
	SCOPED_GOFER_CALL struct gofer_call call = node_call_begin(FS_SETTLE, dentry);
	struct fs_attributes host;
	if (gofer_call_run_for_attributes(&call, &host) >= 0)
		follow_result(node, dentry, NO_LEAF, &host);
}
