#include "gofer/fs/change.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/host.h"
#include "gofer/fs/git/settle.h"
#include "gofer/fs/layer/edit.h"
#include "gofer/wire/report.h"

// Held for the sake of another name, so the host's own file or folder there may still change.
static bool is_held_in_passing(const struct change *change)
{
	return change->is_stored && !change->is_protected && !root_is_staged(change->name.root);
}

int change_make(const struct change *change, const struct blueprint *blueprint)
{
	if (!change->is_stored)
		return change->place.leaf ? copy_make(&change->place, blueprint)
					  : tree_create(change->name, blueprint->access, blueprint->mode);
	SCOPED_FOUND struct found host = NOT_FOUND;
	if (!S_ISDIR(blueprint->mode) || !is_held_in_passing(change) ||
	    tree_find_name(change->name, 0, &host) < 0 || !S_ISDIR(host.attributes.mode))
		return edit_make(change->name, blueprint);
	// The folder stayed on the host for what is protected in it. All else that is put there must land.
	int error = edit_check_free(change->name);
	if (!error)
		error = rules_check_mode(change, blueprint->mode);
	if (!error)
		error = edit_revive(change->name);
	if (!error && tree_mode(host.attributes.mode ^ blueprint->mode))
		error = tree_set_mode(host.fd, tree_mode(blueprint->mode));
	return error;
}

int change_make_unnamed(const struct change *change, const struct found *folder, int access, mode_t mode)
{
	if (!change->is_stored)
		return tree_open(folder->fd, ".", O_TMPFILE | access, mode);
	return S_ISDIR(folder->attributes.mode)
		       ? store_make_unnamed(&folder->root->gofer->store, access, mode)
		       : -ENOTDIR;
}

static int remove_in_passing(struct file_name name, mode_t type)
{
	SCOPED_PLACE struct place place = {0};
	int error = tree_find_place(name, &place);
	if (!error)
		error = (int)host_result(unlinkat(place.folder, place.leaf, 0));
	return !error || error == -ENOENT ? edit_forget(name) : edit_remove(name, type);
}

int change_remove(const struct change *change, bool is_folder)
{
	if (!change->is_stored)
		return (int)host_result(
			unlinkat(change->place.folder, change->place.leaf, is_folder ? AT_REMOVEDIR : 0));
	struct fs_attributes file;
	int error = layer_stat(change->name, &file);
	if (!error && S_ISDIR(file.mode) != is_folder)
		error = is_folder ? -ENOTDIR : -EISDIR;
	if (!error && is_folder)
		error = layer_check_empty(change->name);
	if (error)
		return error;
	return is_held_in_passing(change) && !is_folder ? remove_in_passing(change->name, file.mode)
							: edit_remove(change->name, file.mode);
}

int change_find_file(const struct change *change, uint64_t inode, struct found *out)
{
	if (change->is_stored)
		return layer_find(change->name, inode, out);
	return change->place.leaf ? tree_find_at(change->name.root, &change->place, inode, out)
				  : tree_find_name(change->name, inode, out);
}

// Under a write grant the host's file may go on living under another name, or be replaced and leave its
// number to a new one. The copy must not be taken for either.
static bool keeps_identity(const struct change *change, const struct fs_attributes *file)
{
	if (root_is_staged(change->name.root))
		return true;
	return change->is_protected && !change->is_checked && (S_ISDIR(file->mode) || file->links == 1);
}

int change_take(const struct change *change, bool with_content, struct found *file)
{
	if (!change->is_stored)
		return 0;
	unsigned flags = (with_content ? COPY_CONTENT : 0) |
			 (keeps_identity(change, &file->attributes) ? COPY_IDENTITY : 0);
	return edit_copy_up(change->name, flags, file);
}

int change_find_object(struct fs_gofer *gofer, const struct object *object, struct change *change,
		       struct found *out)
{
	if (object->handle) {
		struct handle handle;
		int error = handles_get(&gofer->handles, object->handle, &handle);
		if (error)
			return error;
		host_close(&handle.fd);
		return handle.unnamed ? tree_find_handle(gofer, object->handle, out) : -EPERM;
	}
	int error = rules_judge(object->name, CHANGE_IN_PLACE, 0, change);
	if (!error)
		error = change_find_file(change, object->inode, out);
	return error ? error : change_take(change, true, out);
}

int change_times(const struct change *change, const struct found *file, struct fs_time accessed,
		 struct fs_time modified)
{
	int error = tree_set_times(file->fd, accessed, modified);
	if (!error && change->is_stored && modified.nanoseconds != UTIME_OMIT)
		entry_find(&change->name.root->layer->entries, change->name.path)->touched = 0;
	return error;
}

static void send_report(enum report_kind kind, const struct change *change, const char *op)
{
	if (report_is_wanted(kind))
		report_send(&(struct report){kind, .op = op, .target = change->host_path,
					     .rule = kind == REPORT_HOLD ? "files.protect" : NULL});
}

void change_report(const struct change *change, const char *op)
{
	if (change->host_path && !change->is_checked && !root_is_staged(change->name.root))
		send_report(change->is_stored ? REPORT_HOLD : REPORT_WRITE, change, op);
}

int change_finish(const struct change *change, const char *op)
{
	change_report(change, op);
	int outcome = change->is_checked ? git_settle(change->name, change->git_role) : 0;
	if (outcome < 0)
		return outcome;
	if (outcome & SETTLE_WROTE)
		send_report(REPORT_WRITE, change, op);
	if (outcome & SETTLE_HELD)
		send_report(REPORT_HOLD, change, op);
	return 0;
}

int change_reply(const struct change *change, int fd, struct buffer *reply)
{
	struct fs_attributes attributes;
	int error;
	if (change->is_stored)
		error = layer_stat(change->name, &attributes);
	else if (fd >= 0)
		error = tree_stat(fd, "", &attributes);
	else
		error = tree_stat(change->place.folder, change->place.leaf, &attributes);
	if (!error)
		buffer_add(reply, &attributes, sizeof attributes);
	return error;
}
