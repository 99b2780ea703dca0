// The requests for a file's mode, size, times and extended attributes. None changes an owner.
#include <errno.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/host.h"
#include "gofer/fs/change.h"
#include "gofer/fs/requests.h"

static int change_size(struct found *file, off_t size)
{
	if (!S_ISREG(file->attributes.mode))
		return S_ISDIR(file->attributes.mode) ? -EISDIR : -EINVAL;
	int error = rules_disarm(file);
	return error ? error : tree_set_size(file->fd, size);
}

static int change_mode(const struct found *file, uint32_t wanted)
{
	uint32_t current = file->attributes.mode;
	if (!S_ISREG(current) && !S_ISDIR(current))
		return S_ISLNK(current) ? -EOPNOTSUPP : -EPERM;
	// A shared folder may keep the bit that gives new files its group.
	mode_t kept = S_ISDIR(current) ? current & wanted & S_ISGID : 0;
	return tree_set_mode(file->fd, tree_mode(wanted) | kept);
}

int serve_change(struct fs_gofer *gofer, struct wire_request *request)
{
	struct object object = name_read_object(gofer, &request->body);
	struct fs_change wanted;
	cursor_copy(&request->body, &wanted, sizeof wanted);
	if (!cursor_finished(&request->body))
		return -EPROTO;

	SCOPED_CHANGE struct change change = {0};
	SCOPED_FOUND struct found file = NOT_FOUND;
	int error = change_find_object(gofer, &object, &change, &file);
	if (!error && (wanted.what & FS_CHANGE_MODE) && S_ISDIR(file.attributes.mode) && !change.is_stored)
		error = rules_check_mode(&change, wanted.mode);
	if (!error && (wanted.what & FS_CHANGE_SIZE))
		error = change_size(&file, wanted.size);
	if (!error && (wanted.what & FS_CHANGE_MODE))
		error = change_mode(&file, wanted.mode);
	if (!error && (wanted.what & FS_CHANGE_TIMES))
		error = change_times(&change, &file, wanted.accessed, wanted.modified);
	if (!error)
		error = change_finish(&change, "change");
	return error ? error : change_reply(&change, file.fd, &request->reply);
}

// All of the request has been read.
static int check_xattr_request(const struct wire_request *request, const char *key)
{
	if (!cursor_finished(&request->body))
		return -EPROTO;
	return fs_xattr_is_served(key) ? 0 : -EOPNOTSUPP;
}

int serve_get_xattr(struct fs_gofer *gofer, struct wire_request *request)
{
	struct object object = name_read_object(gofer, &request->body);
	const char *key = cursor_string(&request->body);
	SCOPED_FOUND struct found file = NOT_FOUND;
	int error = check_xattr_request(request, key);
	if (!error)
		error = rules_find(gofer, &object, TO_READ, &file);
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
	int error = keys ? rules_find(gofer, &object, TO_LOOK, &file) : -ENOMEM;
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

// Removes the attribute if there is no value.
static int change_xattr(struct fs_gofer *gofer, const struct object *object, const char *key,
			const struct cursor *value, int flags)
{
	SCOPED_CHANGE struct change change = {0};
	SCOPED_FOUND struct found file = NOT_FOUND;
	int error = change_find_object(gofer, object, &change, &file);
	if (error)
		return error;
	struct descriptor_path path = tree_path_of(file.fd);
	error = (int)host_result(value ? setxattr(path.text, key, value->at, value->left, flags)
				       : removexattr(path.text, key));
	return error ? error : change_finish(&change, "change");
}

int serve_set_xattr(struct fs_gofer *gofer, struct wire_request *request)
{
	struct object object = name_read_object(gofer, &request->body);
	const char *key = cursor_string(&request->body);
	struct cursor value = cursor_blob(&request->body);
	int flags = (int)cursor_u32(&request->body);
	int error = check_xattr_request(request, key);
	return error ? error : change_xattr(gofer, &object, key, &value, flags);
}

int serve_remove_xattr(struct fs_gofer *gofer, struct wire_request *request)
{
	struct object object = name_read_object(gofer, &request->body);
	const char *key = cursor_string(&request->body);
	int error = check_xattr_request(request, key);
	return error ? error : change_xattr(gofer, &object, key, NULL, 0);
}
