// Reading and changing the attributes of a host file.
#include <errno.h>
#include <string.h>

#include "sentry/account/quota.h"
#include "sentry/fs/gofer/cache/cache.h"
#include "sentry/fs/gofer/copy_room.h"
#include "sentry/fs/gofer/follow.h"
#include "sentry/fs/gofer/identity.h"
#include "sentry/fs/gofer/operations.h"
#include "sentry/fs/gofer/space.h"

int gofer_refresh(struct task *task, struct dentry *dentry)
{
	struct gofer_node *node = node_of(dentry->inode);
	// With a descriptor at hand, the present truth costs next to nothing.
	SCOPED_HOST_FILE struct host_file *file = host_file_share(node, 0, false);
	if (file && !grant_of(dentry->inode)->is_single_file)
		return host_file_refresh(file);
	if (node_is_fresh(node) || !node_has_name(dentry))
		return 0;

	SCOPED_GOFER_CALL struct gofer_call call = node_call_begin(FS_STAT, dentry);
	struct fs_attributes host;
	int result = node_call_result(dentry, gofer_call_run_for_attributes(&call, &host));
	if (result >= 0)
		node_update(node, &host, call.asked_at);
	// What is open stays valid though the host has moved it.
	return result >= 0 || result == -ESTALE ? 0 : result;
}

static struct fs_time time_to_set(const struct attribute_change *change, unsigned field, struct timespec time)
{
	return change->fields & field ? fs_time_from_timespec(time) : (struct fs_time){0, UTIME_OMIT};
}

static int change_on_host(struct dentry *dentry, const struct attribute_change *change)
{
	struct fs_change request = {
		.what = (change->fields & CHANGE_MODE ? FS_CHANGE_MODE : 0) |
			(change->fields & CHANGE_SIZE ? FS_CHANGE_SIZE : 0) |
			(change->fields & (CHANGE_ACCESSED | CHANGE_MODIFIED) ? FS_CHANGE_TIMES : 0),
		.mode = change->mode,
		.size = change->size,
		.accessed = time_to_set(change, CHANGE_ACCESSED, change->accessed),
		.modified = time_to_set(change, CHANGE_MODIFIED, change->modified),
	};
	if (!request.what)
		return 0;
	SCOPED_COPY_ROOM struct copy_room room = {0};
	if (copy_room_hold(&room, dentry, true) < 0)
		return -ENOSPC;
	SCOPED_GOFER_CALL struct gofer_call call = node_call_begin(FS_CHANGE, dentry);
	buffer_add(&call.wire.request, &request, sizeof request);
	struct fs_attributes host;
	int result = node_call_result(dentry, gofer_call_run_for_attributes(&call, &host));
	if (result < 0)
		return result;
	follow_result(node_of(dentry->inode), dentry, NO_LEAF, &host);
	if (request.what & FS_CHANGE_SIZE)
		cache_note_truncation(node_of(dentry->inode));
	return 0;
}

// -EBADF if no descriptor at hand can do it.
static int truncate_open_file(struct dentry *dentry, const struct attribute_change *change)
{
	struct gofer_node *node = node_of(dentry->inode);
	struct host_file *given = change->file ? gofer_file_host(change->file) : NULL;
	SCOPED_HOST_FILE struct host_file *file = NULL;
	if (given && (given->access & FS_OPEN_WRITE))
		file = host_file_get(given);
	else if (!node_has_name(dentry))
		file = host_file_share(node, FS_OPEN_WRITE, false);
	if (!file)
		return -EBADF;
	int error = (int)host_file_io(file, &(struct fs_io){.kind = FS_IO_TRUNCATE, .length = change->size},
				      NULL);
	node_outdate(node);
	if (!error)
		node->inode.attributes.size = change->size;
	return error;
}

static bool is_just_the_present(const struct attribute_change *change)
{
	return change->fields == CHANGE_MODIFIED && change->modified.tv_nsec == UTIME_NOW;
}

static int apply_change(struct task *task, struct dentry *dentry, const struct attribute_change *change)
{
	struct attribute_change rest = *change;
	int error = rest.fields & CHANGE_SIZE ? truncate_open_file(dentry, &rest) : -EBADF;
	if (error != -EBADF) {
		rest.fields &= ~(unsigned)CHANGE_SIZE;
		if (error || !rest.fields || is_just_the_present(&rest))
			return error;
	}
	if (!node_has_name(dentry) && !dentry->inode->attributes.links && !(rest.fields & CHANGE_SIZE)) {
		node_of(dentry->inode)->changed_alone = true;
		return inode_apply_change(task, dentry, &rest);
	}
	error = change_on_host(dentry, &rest);
	if (error)
		return error;
	struct attributes *known = &dentry->inode->attributes;
	return identity_keep(known, rest.fields & CHANGE_UID ? rest.uid : known->uid,
			     rest.fields & CHANGE_GID ? rest.gid : known->gid,
			     rest.fields & CHANGE_MODE ? rest.mode : known->mode);
}

int gofer_change(struct task *task, struct dentry *dentry, const struct attribute_change *change)
{
	if (!(change->fields & CHANGE_SIZE))
		return apply_change(task, dentry, change);
	struct gofer_node *node = node_of(dentry->inode);
	off_t old_size = node->counted_size;
	if (change->size > space_furthest_end(node))
		return quota_disk_refuse();
	// What fallocate has set aside past the end is sure to go only when the file is emptied.
	off_t size = node->has_room_past_end && change->size ? max_i64(old_size, change->size) : change->size;
	space_settle(node, size);
	int error = apply_change(task, dentry, change);
	if (!error)
		space_reach(node, change->size);
	else if (node->counted_size == size)
		space_settle(node, old_size);
	return error;
}

int gofer_usage(struct dentry *dentry, struct statfs *out)
{
	while (dentry->parent && (dentry_is_removed(dentry) || dentry->inode->ops != &gofer_inode_ops))
		dentry = dentry->parent;
	SCOPED_DENTRY struct dentry *held = dentry_get(dentry);
	SCOPED_GOFER_CALL struct gofer_call call = node_call_begin(FS_STATFS, held);
	int error = node_call_result(held, gofer_call_run(&call));
	if (error < 0)
		return error;
	struct fs_usage host;
	cursor_copy(&call.wire.reply, &host, sizeof host);
	out->f_type = (long)host.type;
	out->f_bsize = out->f_frsize = (long)host.block_size;
	out->f_namelen = (long)host.name_limit;
	out->f_blocks = host.blocks;
	out->f_bfree = host.free_blocks;
	out->f_bavail = host.available_blocks;
	out->f_files = host.files;
	out->f_ffree = host.free_files;
	space_show(out);
	return cursor_finished(&call.wire.reply) ? 0 : -EIO;
}

static int run_for_bytes(struct gofer_call *call, struct dentry *dentry, struct buffer *out)
{
	int error = node_call_result(dentry, gofer_call_run(call));
	if (error < 0)
		return error;
	buffer_add(out, call->wire.reply.at, call->wire.reply.left);
	return 0;
}

int gofer_get_xattr(struct dentry *dentry, const char *name, struct buffer *value)
{
	// Programs ask for ACLs and labels all the time. A file without them has none, and that takes no
	// call.
	if (!fs_xattr_is_served(name) || !node_has_name(dentry))
		return -ENODATA;
	SCOPED_GOFER_CALL struct gofer_call call = node_call_begin(FS_GET_XATTR, dentry);
	buffer_add_string(&call.wire.request, name);
	return run_for_bytes(&call, dentry, value);
}

int gofer_list_xattrs(struct dentry *dentry, struct buffer *names)
{
	if (!node_has_name(dentry))
		return 0;
	SCOPED_GOFER_CALL struct gofer_call call = node_call_begin(FS_LIST_XATTRS, dentry);
	return run_for_bytes(&call, dentry, names);
}

int gofer_set_xattr(struct dentry *dentry, const char *name, const void *value, size_t size, int flags)
{
	if (!fs_xattr_is_served(name) || !node_has_name(dentry))
		return -EOPNOTSUPP;
	SCOPED_COPY_ROOM struct copy_room room = {0};
	if (copy_room_hold(&room, dentry, true) < 0 || (value && space_take_bytes(strlen(name) + size) < 0))
		return -ENOSPC;
	SCOPED_GOFER_CALL struct gofer_call call =
		node_call_begin(value ? FS_SET_XATTR : FS_REMOVE_XATTR, dentry);
	buffer_add_string(&call.wire.request, name);
	if (value) {
		buffer_add_blob(&call.wire.request, value, size);
		buffer_add_u32(&call.wire.request, (uint32_t)flags);
	}
	int result = node_call_result(dentry, gofer_call_run(&call));
	node_outdate(node_of(dentry->inode));
	return result < 0 ? result : 0;
}
