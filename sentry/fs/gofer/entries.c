// Making, linking, removing and moving names in a grant.
#include <errno.h>
#include <stdio.h>

#include "base/alloc.h"
#include "platform/platform.h"
#include "sentry/fs/gofer/copy_room.h"
#include "sentry/fs/gofer/follow.h"
#include "sentry/fs/gofer/identity.h"
#include "sentry/fs/gofer/operations.h"
#include "sentry/fs/gofer/space.h"

// A host process may have taken a name that the cache holds to be free.
static int finish_naming(struct dentry *folder, struct name name, int result)
{
	node_outdate(node_of(folder->inode));
	platform_next_epoch(false);
	struct dentry *known = result < 0 && name.length ? dentry_peek(folder, name) : NULL;
	if (known)
		dentry_expire(known);
	return result < 0 ? result : 0;
}

static int adopt(struct creation *creation, const struct fs_attributes *host, nanos asked_at)
{
	creation->inode = node_obtain(grant_of(creation->folder->inode), host, asked_at);
	if (!creation->inode)
		return -ENOMEM;
	// The file is there, so it is better left as the caller's than reported as a failure.
	struct attributes *attributes = &creation->inode->attributes;
	if (identity_keep(attributes, creation->uid, creation->gid, creation->mode) < 0)
		node_outdate(node_of(creation->inode));
	return 0;
}

static uint32_t creation_flags(const struct creation *creation)
{
	uint32_t flags = host_file_flags(creation->open_flags & O_ACCMODE);
	// An unnamed file cannot be opened again, so this descriptor has to serve for everything.
	return creation->name.length ? flags | FS_OPEN_CREATE : flags | FS_OPEN_UNNAMED | FS_OPEN_READ;
}

static int create_file(struct creation *creation)
{
	struct host_opening opening;
	int error = host_file_open(creation->folder, creation->name, creation_flags(creation), creation->mode,
				   &opening);
	if (error)
		return error;
	SCOPED_HOST_FILE struct host_file *host = opening.file;
	error = adopt(creation, &opening.attributes, host->asked_at);
	if (error || (creation->open_flags & O_PATH))
		return error;

	struct gofer_node *node = node_of(creation->inode);
	host_file_attach(host, node);
	if (!creation->name.length)
		node->unnamed_handle = host->handle;
	error = gofer_file_new(host, creation->open_flags, &creation->opened);
	if (error) {
		host_file_put(TAKE(host));
		inode_put(TAKE(creation->inode));
	}
	return error;
}

static int create_other(struct creation *creation)
{
	bool is_folder = S_ISDIR(creation->mode);
	SCOPED_GOFER_CALL struct gofer_call call = gofer_call_begin(
		is_folder ? FS_MAKE_FOLDER : FS_MAKE_SYMLINK, grant_of(creation->folder->inode));
	gofer_call_add_name(&call, creation->folder, creation->name);
	if (is_folder)
		buffer_add_u32(&call.wire.request, creation->mode);
	else
		buffer_add_string(&call.wire.request, creation->target);
	struct fs_attributes host;
	int error = gofer_call_run_for_attributes(&call, &host);
	if (error < 0)
		return error;
	return (host.mode ^ creation->mode) & S_IFMT ? -EIO : adopt(creation, &host, call.asked_at);
}

int gofer_create(struct creation *creation)
{
	int result = space_take_name();
	if (result < 0)
		return result;
	result = S_ISREG(creation->mode) ? create_file(creation) : create_other(creation);
	if (result < 0) {
		space_return_name();
	} else if (!creation->name.length) {
		struct gofer_node *node = node_of(creation->inode);
		node->has_lost_a_name = node->was_made_unnamed = true;
	}
	return finish_naming(creation->folder, creation->name, result);
}

int gofer_link(struct dentry *source, struct dentry *folder, struct name name)
{
	// A file's first name is paid for with the file.
	bool is_further_name = source->inode->attributes.links;
	SCOPED_COPY_ROOM struct copy_room room = {0};
	if (copy_room_hold(&room, source, true) < 0 || (is_further_name && space_take_name() < 0))
		return -ENOSPC;
	SCOPED_GOFER_CALL struct gofer_call call = node_call_begin(FS_LINK, source);
	gofer_call_add_name(&call, folder, name);
	struct fs_attributes host;
	int result = gofer_call_run_for_attributes(&call, &host);
	if (result >= 0) {
		struct gofer_node *node = node_of(source->inode);
		node->unnamed_handle = 0;
		node_outdate(node);
		follow_result(node, folder, name, &host);
		node_remember_link(node, folder, name);
	} else if (is_further_name) {
		space_return_name();
	}
	if (result == -ESTALE)
		result = node_call_result(source, result);
	return finish_naming(folder, name, result);
}

int gofer_remove(struct dentry *dentry)
{
	struct gofer_node *node = node_of(dentry->inode);
	host_files_uncache(node);
	node_outdate(node);
	SCOPED_GOFER_CALL struct gofer_call call = gofer_call_begin(FS_REMOVE, grant_of(dentry->inode));
	gofer_call_add_name(&call, dentry, NO_LEAF);
	buffer_add_u8(&call.wire.request, inode_is_folder(dentry->inode));
	int result = gofer_call_run(&call);
	if (result >= 0)
		node_unlinked(node);
	return finish_naming(dentry->parent, dentry->name, result);
}

// NULL for no name, and for one that only the Sentry has.
static struct gofer_node *host_node_at(const struct dentry *dentry)
{
	return dentry && dentry->inode && dentry->inode->ops == &gofer_inode_ops ? node_of(dentry->inode)
										 : NULL;
}

// Every open file has a name in the cache.
static void leave_originals_behind(const struct dentry *top)
{
	for (const struct dentry *at = top; at;) {
		struct gofer_node *node = host_node_at(at);
		if (node) {
			host_files_uncache(node);
			space_leave_behind(node);
		}
		const struct dentry *next = list_first(&at->children, struct dentry, sibling);
		for (; !next && at != top; at = at->parent)
			next = list_next(at, struct dentry, sibling);
		at = next;
	}
}

// The move was held. What was known of the other names that it touched is no longer true.
static void follow_copied_move(const struct renaming *renaming, struct gofer_call *call)
{
	leave_originals_behind(renaming->source);
	if (host_node_at(renaming->target) && (renaming->flags & RENAME_EXCHANGE)) {
		leave_originals_behind(renaming->target);
		dentry_expire(renaming->target);
	}
	struct fs_attributes host;
	gofer_call_read_attributes(call, &host);
	if (!call->wire.reply.failed)
		follow_result(node_of(renaming->source->inode), renaming->folder, renaming->name, &host);
}

int gofer_rename(const struct renaming *renaming)
{
	if (space_allow_move() < 0)
		return -ENOSPC;
	struct dentry *source = renaming->source;
	struct gofer_node *target = host_node_at(renaming->target);
	if (target) {
		host_files_uncache(target);
		node_outdate(target);
	}
	SCOPED_GOFER_CALL struct gofer_call call = gofer_call_begin(FS_RENAME, grant_of(source->inode));
	gofer_call_add_name(&call, source, NO_LEAF);
	gofer_call_add_name(&call, renaming->folder, renaming->name);
	buffer_add_u32(&call.wire.request, renaming->flags);
	int result = gofer_call_run(&call);

	struct gofer_node *moved = node_of(source->inode);
	if (result > 0)
		follow_copied_move(renaming, &call);
	node_outdate(moved);
	if (result >= 0 && moved->link_folder == source->parent && name_is(source->name, moved->link_name))
		node_remember_link(moved, renaming->folder, renaming->name);
	if (target && result >= 0 && !(renaming->flags & RENAME_EXCHANGE))
		node_unlinked(target);
	else if (target)
		node_outdate(target);
	finish_naming(source->parent, source->name, result);
	return finish_naming(renaming->folder, renaming->name, result);
}

int gofer_sync_folder(struct dentry *folder)
{
	if (dentry_is_removed(folder))
		return 0;
	struct host_opening opening;
	int error = host_file_open(folder, NO_LEAF, FS_OPEN_FOLDER, 0, &opening);
	if (error < 0)
		return error;
	SCOPED_HOST_FILE struct host_file *host = opening.file;
	return (int)host_file_io(host, &(struct fs_io){.kind = FS_IO_SYNC}, NULL);
}
