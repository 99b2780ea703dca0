#include "sentry/fs/gofer/copy_room.h"

#include "sentry/fs/gofer/follow.h"
#include "sentry/fs/gofer/space.h"

int copy_room_hold(struct copy_room *room, struct dentry *dentry, bool with_content)
{
	struct gofer_node *node = node_of(dentry->inode);
	if (!node_awaits_copy(node))
		return 0;
	// A truncation by name counts the size that it asks for.
	off_t size = max_i64(node->inode.attributes.size, node->counted_size);
	int error = space_begin_copy(node, with_content && inode_is_regular(&node->inode) ? size : 0);
	room->dentry = error ? NULL : dentry;
	return error;
}

static void look_for_copy(struct dentry *dentry)
{
	struct gofer_node *node = node_of(dentry->inode);
	SCOPED_GOFER_CALL struct gofer_call call = node_call_begin(FS_STAT, dentry);
	struct fs_attributes host;
	if (gofer_call_run_for_attributes(&call, &host) >= 0 && host.object && node_is(node, &host))
		follow_result(node, dentry, NO_LEAF, &host);
}

void copy_room_release(struct copy_room *room)
{
	if (!room->dentry)
		return;
	struct gofer_node *node = node_of(room->dentry->inode);
	if (node_awaits_copy(node))
		look_for_copy(room->dentry);
	space_end_copy(node);
}
