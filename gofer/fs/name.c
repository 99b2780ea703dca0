#include "gofer/fs/name.h"

#include <limits.h>
#include <string.h>

#include "base/alloc.h"
#include "policy/path.h"

static bool is_plain_part(const char *part, size_t length)
{
	return length > 0 && length <= NAME_MAX && !(length <= 2 && strspn(part, ".") == length);
}

bool name_is_plain(const char *path)
{
	if (!*path)
		return true;
	if (strlen(path) > FS_MAX_PATH)
		return false;
	for (;; path++) {
		size_t length = strcspn(path, "/");
		if (!is_plain_part(path, length))
			return false;
		path += length;
		if (!*path)
			return true;
	}
}

const char *name_below(const char *path, const char *folder)
{
	size_t length = strlen(folder);
	if (!length)
		return path;
	if (strncmp(path, folder, length) != 0 || (path[length] && path[length] != '/'))
		return NULL;
	return path + length + (path[length] == '/');
}

const char *name_read_path(struct cursor *cursor)
{
	const char *path = cursor_string(cursor);
	if (name_is_plain(path))
		return path;
	cursor->failed = true;
	return "";
}

struct file_name name_read(const struct fs_gofer *gofer, struct cursor *cursor)
{
	uint32_t index = cursor_u32(cursor);
	const char *path = name_read_path(cursor);
	if (index >= gofer->policy->count || (*path && !gofer->roots[index].grant->is_folder)) {
		cursor->failed = true;
		return (struct file_name){NULL, ""};
	}
	return (struct file_name){&gofer->roots[index], path};
}

struct object name_read_object(const struct fs_gofer *gofer, struct cursor *cursor)
{
	struct object object = {.handle = cursor_u64(cursor)};
	if (!object.handle) {
		object.name = name_read(gofer, cursor);
		object.inode = cursor_u64(cursor);
	}
	return object;
}

char *name_join(const char *folder, const char *rest)
{
	size_t folder_length = strlen(folder), rest_size = strlen(rest) + 1;
	char *path = mem_alloc_raw(folder_length + 1 + rest_size);
	if (!path)
		return NULL;
	char *end = mempcpy(path, folder, folder_length);
	if (*folder && *rest && end[-1] != '/')
		*end++ = '/';
	memcpy(end, rest, rest_size);
	return path;
}

char *name_parent(const char *path)
{
	const char *slash = strrchr(path, '/');
	return mem_strndup(path, slash ? (size_t)(slash - path) + (slash == path) : 0);
}

char *name_on_host(struct file_name name)
{
	return name_join(name.root->grant->path, name.path);
}

struct file_name name_of_host_path(const struct fs_gofer *gofer, const char *path)
{
	const struct grant *grant = file_policy_deepest(gofer->policy, path);
	const char *rest = grant ? path_below(path, grant->path) : NULL;
	if (!rest || (*rest && !grant->is_folder))
		return (struct file_name){NULL, ""};
	return (struct file_name){&gofer->roots[grant - gofer->policy->grants], rest};
}
