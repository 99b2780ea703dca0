#include "run/changes/flush.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/array.h"
#include "base/fd_alias.h"
#include "base/host.h"
#include "run/changes/disk.h"

// For more files than this, flushing their whole file system once is the cheaper way.
#define MAX_ONE_BY_ONE 128

struct devices {
	dev_t *items;
	size_t count;
};

int flush_descriptor(int fd)
{
	return fsync(fd) == 0 || errno == EINVAL ? 0 : host_error();
}

int flush_file_system(const char *path)
{
	SCOPED_MEM char *nearest = mem_strdup(path);
	if (!nearest)
		return -ENOMEM;
	for (;;) {
		SCOPED_FD int folder = disk_open(AT_FDCWD, *nearest ? nearest : "/", O_RDONLY | O_DIRECTORY);
		if (folder >= 0 || !*nearest)
			return folder < 0 ? folder : (int)host_result(syncfs(folder));
		*strrchr(nearest, '/') = '\0';
	}
}

static int flush_path(const char *path, bool is_one_of_few, struct devices *flushed)
{
	SCOPED_FD int found = disk_open(AT_FDCWD, path, O_PATH);
	struct stat status;
	if (found < 0 || fstat(found, &status) < 0 || !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)))
		return 0;
	for (size_t i = 0; i < flushed->count; i++)
		if (flushed->items[i] == status.st_dev)
			return 0;
	SCOPED_FD int file = is_one_of_few ? open(fd_alias_of(found).text, O_RDONLY | O_CLOEXEC) : -1;
	if (file >= 0)
		return flush_descriptor(file);
	int error = flush_file_system(path);
	return error < 0 ? error : array_append(flushed->items, flushed->count, status.st_dev);
}

int flush_paths(struct strings *paths)
{
	strings_sort_unique(paths);
	struct devices flushed = {0};
	int error = 0;
	for (size_t i = 0; error == 0 && i < paths->count; i++)
		error = flush_path(paths->items[i], paths->count <= MAX_ONE_BY_ONE, &flushed);
	mem_free(flushed.items);
	return error;
}
