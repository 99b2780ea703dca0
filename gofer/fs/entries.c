// The requests that add, remove or move a folder's entries.
#include <stdio.h>

#include "base/host.h"
#include "gofer/fs/change.h"
#include "gofer/fs/layer/edit.h"
#include "gofer/fs/move.h"
#include "gofer/fs/requests.h"

// A granted file is no place for anything else, even while the host has removed it.
static int judge_new_name(struct file_name name, mode_t type, struct change *out)
{
	return *name.path ? rules_judge(name, CHANGE_MAKE, type, out) : -EEXIST;
}

static int make(struct file_name name, const struct blueprint *blueprint, struct wire_request *request)
{
	if (!cursor_finished(&request->body))
		return -EPROTO;
	SCOPED_CHANGE struct change change = {0};
	int error = judge_new_name(name, blueprint->mode & S_IFMT, &change);
	if (!error && S_ISLNK(blueprint->mode))
		error = rules_judge_symlink(&change, blueprint->target);
	if (!error)
		error = change_make(&change, blueprint);
	if (error)
		return error;
	change_report(&change, "create");
	return change_reply(&change, -1, &request->reply);
}

int serve_make_folder(struct fs_gofer *gofer, struct wire_request *request)
{
	struct file_name name = name_read(gofer, &request->body);
	return make(name, &(struct blueprint){.mode = S_IFDIR | tree_mode(cursor_u32(&request->body))},
		    request);
}

int serve_make_symlink(struct fs_gofer *gofer, struct wire_request *request)
{
	struct file_name name = name_read(gofer, &request->body);
	return make(name, &(struct blueprint){.mode = S_IFLNK, .target = cursor_string(&request->body)},
		    request);
}

// A file with no name may lie on either side of the layer, and may have to be copied to the other.
static int link_unnamed(struct fs_gofer *gofer, const struct found *file, const struct change *to)
{
	if (!to->is_stored) {
		int error = tree_link(file, &to->place);
		return error == -EXDEV ? copy_file(gofer, file, true, &to->place) : error;
	}
	struct stored *object = NULL;
	int error = edit_check_free(to->name);
	if (error)
		return error;
	// Its descriptor must not reach a file that is yet to be checked.
	error = to->is_checked ? -EXDEV : store_link(&gofer->store, file, &object);
	if (error == -EXDEV)
		error = store_copy(gofer, file, true, &object);
	return error ? error : edit_bind(to->name, object);
}

// If either name is held then both are, so no name of a protected file leads to the host.
static int link_named(struct fs_gofer *gofer, struct change *from, struct found *file, struct change *to)
{
	if (!from->is_stored && !to->is_stored)
		return tree_link(file, &to->place);
	from->is_stored = to->is_stored = true;
	to->is_checked = false;
	int error = edit_check_free(to->name);
	if (!error)
		error = change_take(from, true, file);
	return error ? error : edit_bind(to->name, store_get(&gofer->store, file->attributes.object));
}

// The source must be one that may be changed, since the new name may be.
static int find_link_source(struct fs_gofer *gofer, const struct object *object, struct change *change,
			    struct found *out)
{
	if (object->handle)
		return change_find_object(gofer, object, change, out);
	int error = rules_judge(object->name, CHANGE_IN_PLACE, S_IFREG, change);
	return error ? error : change_find_file(change, object->inode, out);
}

int serve_link(struct fs_gofer *gofer, struct wire_request *request)
{
	struct object object = name_read_object(gofer, &request->body);
	struct file_name name = name_read(gofer, &request->body);
	if (!cursor_finished(&request->body))
		return -EPROTO;

	SCOPED_FOUND struct found source = NOT_FOUND;
	SCOPED_CHANGE struct change from = {0}, to = {0};
	int error = find_link_source(gofer, &object, &from, &source);
	if (!error)
		error = judge_new_name(name, source.attributes.mode & S_IFMT, &to);
	if (!error && S_ISLNK(source.attributes.mode))
		error = rules_judge_symlink_like(&to, object.name);
	if (error)
		return error;
	if (source.root != name.root)
		return -EXDEV;
	if (!S_ISREG(source.attributes.mode) && !S_ISLNK(source.attributes.mode))
		return -EPERM;
	error = object.handle ? link_unnamed(gofer, &source, &to) : link_named(gofer, &from, &source, &to);
	if (error)
		return error;
	handles_mark_named(&gofer->handles, object.handle);
	error = change_finish(&to, "link");
	return error ? error : change_reply(&to, -1, &request->reply);
}

int serve_remove(struct fs_gofer *gofer, struct wire_request *request)
{
	struct file_name name = name_read(gofer, &request->body);
	bool is_folder = cursor_u8(&request->body);
	if (!cursor_finished(&request->body))
		return -EPROTO;

	SCOPED_CHANGE struct change change = {0};
	int error = rules_judge(name, CHANGE_NAME, is_folder ? S_IFDIR : S_IFREG, &change);
	if (!error)
		error = change_remove(&change, is_folder);
	return error ? error : change_finish(&change, "remove");
}

int serve_rename(struct fs_gofer *gofer, struct wire_request *request)
{
	struct file_name old_name = name_read(gofer, &request->body);
	struct file_name new_name = name_read(gofer, &request->body);
	uint32_t flags = cursor_u32(&request->body);
	if (!cursor_finished(&request->body))
		return -EPROTO;
	// RENAME_WHITEOUT would make a device.
	if (flags != 0 && flags != RENAME_NOREPLACE && flags != RENAME_EXCHANGE)
		return -EINVAL;
	if (old_name.root != new_name.root)
		return -EXDEV;

	struct fs_attributes copy;
	int result = move_name(old_name, new_name, flags);
	if (result != MOVED_BY_COPY)
		return result;
	int error = layer_stat(new_name, &copy);
	buffer_add(&request->reply, &copy, sizeof copy);
	return error ? error : result;
}
