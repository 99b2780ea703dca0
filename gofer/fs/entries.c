// The requests that add, remove or move a folder's entries.
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/host.h"
#include "gofer/fs/requests.h"
#include "gofer/fs/rules.h"

// A granted file is no place for anything else, even while the host has removed it.
static int place_to_fill(struct fs_gofer *gofer, struct file_name name, struct place *out)
{
	return *name.path ? rules_place_to_change(gofer, name, CHANGE_IN_PLACE, out) : -EEXIST;
}

int serve_make_folder(struct fs_gofer *gofer, struct wire_request *request)
{
	struct file_name name = name_read(gofer, &request->body);
	mode_t mode = rules_mode(cursor_u32(&request->body));
	if (!cursor_finished(&request->body))
		return -EPROTO;

	SCOPED_PLACE struct place place = {0};
	int error = place_to_fill(gofer, name, &place);
	if (!error)
		error = (int)host_result(mkdirat(place.folder, place.leaf, mode));
	return error ? error : reply_with_attributes(request, place.folder, place.leaf);
}

int serve_make_symlink(struct fs_gofer *gofer, struct wire_request *request)
{
	struct file_name name = name_read(gofer, &request->body);
	const char *target = cursor_string(&request->body);
	if (!cursor_finished(&request->body))
		return -EPROTO;

	SCOPED_PLACE struct place place = {0};
	int error = place_to_fill(gofer, name, &place);
	if (!error)
		error = (int)host_result(symlinkat(target, place.folder, place.leaf));
	return error ? error : reply_with_attributes(request, place.folder, place.leaf);
}

// The source must be one that may be changed, since the new name may be.
int serve_link(struct fs_gofer *gofer, struct wire_request *request)
{
	struct object object = name_read_object(gofer, &request->body);
	struct file_name name = name_read(gofer, &request->body);
	if (!cursor_finished(&request->body))
		return -EPROTO;

	SCOPED_FOUND struct found source = NOT_FOUND;
	SCOPED_PLACE struct place place = {0};
	int error = rules_file_to_change(gofer, &object, &source);
	if (!error)
		error = place_to_fill(gofer, name, &place);
	if (error)
		return error;
	if (source.root != name.root)
		return -EXDEV;
	if (!S_ISREG(source.attributes.mode) && !S_ISLNK(source.attributes.mode))
		return -EPERM;
	// This follows only the link in /proc, which leads to the source even if that is a symlink.
	if (linkat(AT_FDCWD, tree_path_of(source.fd).text, place.folder, place.leaf, AT_SYMLINK_FOLLOW) != 0)
		return host_error();
	handles_mark_named(&gofer->handles, object.handle);
	return reply_with_attributes(request, source.fd, "");
}

int serve_remove(struct fs_gofer *gofer, struct wire_request *request)
{
	struct file_name name = name_read(gofer, &request->body);
	int flags = cursor_u8(&request->body) ? AT_REMOVEDIR : 0;
	if (!cursor_finished(&request->body))
		return -EPROTO;

	SCOPED_PLACE struct place place = {0};
	int error = rules_place_to_change(gofer, name, CHANGE_NAME, &place);
	return error ? error : (int)host_result(unlinkat(place.folder, place.leaf, flags));
}

int serve_rename(struct fs_gofer *gofer, struct wire_request *request)
{
	struct file_name old_name = name_read(gofer, &request->body);
	struct file_name new_name = name_read(gofer, &request->body);
	uint32_t flags = cursor_u32(&request->body);
	if (!cursor_finished(&request->body))
		return -EPROTO;
	// RENAME_WHITEOUT would make a device.
	if (flags & ~(uint32_t)(RENAME_NOREPLACE | RENAME_EXCHANGE))
		return -EINVAL;
	if (old_name.root != new_name.root)
		return -EXDEV;

	SCOPED_PLACE struct place from = {0};
	SCOPED_PLACE struct place to = {0};
	int error = rules_place_to_change(gofer, old_name, CHANGE_NAME, &from);
	if (!error)
		error = rules_place_to_change(gofer, new_name, CHANGE_NAME, &to);
	return error ? error : (int)host_result(renameat2(from.folder, from.leaf, to.folder, to.leaf, flags));
}
