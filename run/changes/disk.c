#include "run/changes/disk.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/host.h"

static int open_short(int folder, const char *path, int flags)
{
	struct open_how how = {.flags = (unsigned)(flags | O_CLOEXEC | O_NOFOLLOW),
			       .resolve = RESOLVE_NO_SYMLINKS};
	return (int)host_result(syscall(SYS_openat2, folder, *path ? path : ".", &how, sizeof(how)));
}

int disk_open(int folder, const char *path, int flags)
{
	SCOPED_FD int reached = -1;
	while (strnlen(path, PATH_MAX) == PATH_MAX) {
		const char *slash = memrchr(path, '/', PATH_MAX - 1);
		if (!slash || slash == path)
			return -ENAMETOOLONG;
		char part[PATH_MAX] = "";
		memcpy(part, path, (size_t)(slash - path));
		folder = open_short(folder, part, O_PATH | O_DIRECTORY);
		if (folder < 0)
			return folder;
		host_close(&reached);
		reached = folder;
		path = slash + 1;
	}
	return open_short(folder, path, flags);
}

int disk_open_parent(int folder, const char *path, const char **name)
{
	const char *slash = strrchr(path, '/');
	*name = slash ? slash + 1 : path;
	SCOPED_MEM char *parent = mem_strndup(path, slash == path ? 1 : slash ? (size_t)(slash - path) : 0);
	return parent ? disk_open(folder, parent, O_PATH | O_DIRECTORY) : -ENOMEM;
}

int disk_make_folders(const char *path)
{
	SCOPED_MEM char *known = mem_strdup(path);
	if (!known)
		return -ENOMEM;
	SCOPED_FD int folder = -1;
	while ((folder = disk_open(AT_FDCWD, *known ? known : "/", O_PATH | O_DIRECTORY)) == -ENOENT &&
	       *known)
		*strrchr(known, '/') = '\0';
	SCOPED_MEM char *missing = mem_strdup(path + strlen(known));
	if (!missing)
		return -ENOMEM;
	for (char *rest = missing, *name; folder >= 0 && (name = strsep(&rest, "/"));) {
		if (*name && mkdirat(folder, name, 0700) < 0 && errno != EEXIST)
			return host_error();
		int next = open_short(folder, name, O_PATH | O_DIRECTORY);
		host_close(&folder);
		folder = next;
	}
	return folder < 0 ? folder : open_short(folder, "", O_RDONLY | O_DIRECTORY);
}

int disk_stat(int folder, const char *path, struct stat *out)
{
	*out = (struct stat){0};
	SCOPED_FD int file = disk_open(folder, path, O_PATH);
	if (file < 0)
		return file == -ENOENT || file == -ENOTDIR || file == -ELOOP ? 0 : file;
	return (int)host_result(fstat(file, out));
}

int disk_list(int folder, const char *path, struct strings *out)
{
	SCOPED_FD int listed = disk_open(folder, path, O_RDONLY | O_DIRECTORY);
	if (listed < 0)
		return listed;
	_Alignas(struct dirent64) char block[16 * KIB];
	long size;
	while ((size = host_result(getdents64(listed, block, sizeof(block)))) > 0) {
		const struct dirent64 *entry;
		for (long at = 0; at < size; at += entry->d_reclen) {
			entry = (const void *)(block + at);
			bool is_dots = strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0;
			if (!is_dots && strings_add(out, entry->d_name) < 0)
				return -ENOMEM;
		}
	}
	strings_sort_unique(out);
	return (int)size;
}
