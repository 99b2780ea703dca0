#include "tests/unit/temporary_tree.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int temporary_tree_make(const char *parent, char path[PATH_MAX])
{
	char pattern[PATH_MAX];
	snprintf(pattern, sizeof pattern, "%s/sentryrun-test-XXXXXX", parent);
	return mkdtemp(pattern) && realpath(pattern, path) ? 0 : -1;
}

// NOLINTNEXTLINE(misc-no-recursion): the depth is what a test made
static int remove_entry(int parent, const char *name)
{
	if (unlinkat(parent, name, 0) == 0)
		return 0;
	if (errno != EISDIR || fchmodat(parent, name, S_IRWXU, 0) != 0)
		return -1;
	int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	if (!folder)
		return -1;
	for (struct dirent *entry; (entry = readdir(folder));) {
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			remove_entry(fd, entry->d_name);
	}
	closedir(folder);
	return unlinkat(parent, name, AT_REMOVEDIR);
}

int temporary_tree_remove(const char *path)
{
	return remove_entry(AT_FDCWD, path);
}
