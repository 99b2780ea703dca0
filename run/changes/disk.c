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
#include "base/clock.h"
#include "base/fd_alias.h"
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

int disk_stamp(int folder, const char *path, struct host_stamp *out)
{
	*out = (struct host_stamp){0};
	SCOPED_FD int file = disk_open(folder, path, O_PATH);
	if (file < 0)
		return file == -ENOENT || file == -ENOTDIR || file == -ELOOP ? 0 : file;
	struct stat status;
	if (fstat(file, &status) < 0)
		return host_error();
	*out = (struct host_stamp){.mode = status.st_mode,
				   .links = (uint32_t)status.st_nlink,
				   .inode = status.st_ino,
				   .size = (uint64_t)status.st_size,
				   .modified = nanos_from_timespec(status.st_mtim),
				   .changed = nanos_from_timespec(status.st_ctim)};
	return 0;
}

bool stamps_are_equal(const struct host_stamp *a, const struct host_stamp *b)
{
	return a->mode == b->mode && (!a->mode || (a->inode == b->inode && a->size == b->size &&
						   a->modified == b->modified && a->changed == b->changed));
}

int disk_open_file(int folder, const char *path)
{
	SCOPED_FD int found = disk_open(folder, path, O_PATH);
	struct stat status;
	if (found < 0 || fstat(found, &status) < 0 || !S_ISREG(status.st_mode))
		return found < 0 ? found : -EINVAL;
	return (int)host_result(open(fd_alias_of(found).text, O_RDONLY | O_CLOEXEC));
}

static int read_target(int folder, const char *path, struct buffer *out)
{
	SCOPED_FD int link = disk_open(folder, path, O_PATH);
	char target[PATH_MAX];
	long length = link < 0 ? link : host_result(readlinkat(link, "", target, sizeof(target)));
	if (length < 0)
		return (int)length;
	buffer_add(out, target, (size_t)length);
	return out->failed ? -ENOMEM : 0;
}

int disk_read(int folder, const char *path, uint64_t limit, struct buffer *out)
{
	SCOPED_FD int file = disk_open_file(folder, path);
	if (file < 0)
		return file == -EINVAL ? read_target(folder, path, out) : file;
	struct stat status;
	if (fstat(file, &status) < 0 || (uint64_t)status.st_size > limit)
		return -EFBIG;
	void *room = buffer_extend(out, (size_t)status.st_size);
	return room ? host_read_all(file, room, (size_t)status.st_size) : -ENOMEM;
}

int disk_write(int folder, const char *name, const struct buffer *bytes)
{
	if (bytes->failed)
		return -ENOMEM;
	SCOPED_FD int file =
		(int)host_result(openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
	int error = file < 0 ? file : host_write_all(file, bytes->data, bytes->length);
	return error < 0 ? error : (int)host_result(close(take_fd(&file)));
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
