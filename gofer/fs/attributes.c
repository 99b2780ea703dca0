// The requests for a file's mode, size, times and extended attributes. None changes an owner.
#include <errno.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/host.h"
#include "gofer/fs/requests.h"
#include "gofer/fs/rules.h"

static int change_size(struct found *file, off_t size)
{
	if (!S_ISREG(file->attributes.mode))
		return S_ISDIR(file->attributes.mode) ? -EISDIR : -EINVAL;
	int error = rules_disarm(file);
	return error ? error : (int)host_result(truncate(tree_path_of(file->fd).text, size));
}

static int change_mode(const struct found *file, uint32_t wanted)
{
	uint32_t current = file->attributes.mode;
	if (!S_ISREG(current) && !S_ISDIR(current))
		return S_ISLNK(current) ? -EOPNOTSUPP : -EPERM;
	// A shared folder may keep the bit that gives new files its group.
	mode_t kept = S_ISDIR(current) ? current & wanted & S_ISGID : 0;
	return (int)host_result(
		fchmodat(AT_FDCWD, tree_path_of(file->fd).text, rules_mode(wanted) | kept, 0));
}

static int change_times(const struct found *file, const struct fs_change *change)
{
	struct timespec times[] = {fs_time_to_timespec(change->accessed),
				   fs_time_to_timespec(change->modified)};
	return (int)host_result(utimensat(file->fd, "", times, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW));
}

int serve_change(struct fs_gofer *gofer, struct wire_request *request)
{
	struct object object = name_read_object(gofer, &request->body);
	struct fs_change change;
	cursor_copy(&request->body, &change, sizeof change);
	if (!cursor_finished(&request->body))
		return -EPROTO;

	SCOPED_FOUND struct found file = NOT_FOUND;
	int error = rules_file_to_change(gofer, &object, &file);
	if (!error && (change.what & FS_CHANGE_SIZE))
		error = change_size(&file, change.size);
	if (!error && (change.what & FS_CHANGE_MODE))
		error = change_mode(&file, change.mode);
	if (!error && (change.what & FS_CHANGE_TIMES))
		error = change_times(&file, &change);
	return error ? error : reply_with_attributes(request, file.fd, "");
}

// Checks the request, all of which has been read, and finds the file.
static int find_for_xattr(struct fs_gofer *gofer, struct wire_request *request, const struct object *object,
			  const char *key, struct found *out)
{
	if (!cursor_finished(&request->body))
		return -EPROTO;
	if (!fs_xattr_is_served(key))
		return -EOPNOTSUPP;
	return request->operation == FS_GET_XATTR ? tree_find(gofer, object, out)
						  : rules_file_to_change(gofer, object, out);
}

int serve_get_xattr(struct fs_gofer *gofer, struct wire_request *request)
{
	struct object object = name_read_object(gofer, &request->body);
	const char *key = cursor_string(&request->body);
	SCOPED_FOUND struct found file = NOT_FOUND;
	int error = find_for_xattr(gofer, request, &object, key, &file);
	if (error)
		return error;
	void *value = buffer_extend(&request->reply, XATTR_SIZE_MAX);
	if (!value)
		return -ENOMEM;
	long size = host_result(getxattr(tree_path_of(file.fd).text, key, value, XATTR_SIZE_MAX));
	if (size < 0)
		return (int)size;
	buffer_truncate(&request->reply, (size_t)size);
	return 0;
}

int serve_list_xattrs(struct fs_gofer *gofer, struct wire_request *request)
{
	struct object object = name_read_object(gofer, &request->body);
	if (!cursor_finished(&request->body))
		return -EPROTO;

	SCOPED_FOUND struct found file = NOT_FOUND;
	SCOPED_MEM char *keys = mem_alloc_raw(XATTR_LIST_MAX + 1);
	int error = keys ? tree_find(gofer, &object, &file) : -ENOMEM;
	if (error)
		return error;
	long size = host_result(listxattr(tree_path_of(file.fd).text, keys, XATTR_LIST_MAX));
	if (size < 0)
		return (int)size;
	keys[size] = '\0';
	for (const char *key = keys; key < keys + size; key += strlen(key) + 1) {
		if (fs_xattr_is_served(key))
			buffer_add(&request->reply, key, strlen(key) + 1);
	}
	return 0;
}

int serve_set_xattr(struct fs_gofer *gofer, struct wire_request *request)
{
	struct object object = name_read_object(gofer, &request->body);
	const char *key = cursor_string(&request->body);
	struct cursor value = cursor_blob(&request->body);
	int flags = (int)cursor_u32(&request->body);
	SCOPED_FOUND struct found file = NOT_FOUND;
	int error = find_for_xattr(gofer, request, &object, key, &file);
	return error ? error
		     : (int)host_result(
			       setxattr(tree_path_of(file.fd).text, key, value.at, value.left, flags));
}

int serve_remove_xattr(struct fs_gofer *gofer, struct wire_request *request)
{
	struct object object = name_read_object(gofer, &request->body);
	const char *key = cursor_string(&request->body);
	SCOPED_FOUND struct found file = NOT_FOUND;
	int error = find_for_xattr(gofer, request, &object, key, &file);
	return error ? error : (int)host_result(removexattr(tree_path_of(file.fd).text, key));
}
