#include "sentry/vfs/mount_types.h"

#include <string.h>

const char *mount_type(const struct mount *mount)
{
	return mount->root->inode->filesystem->type;
}

const char *mount_type_at(size_t index)
{
	for (const struct mount *mount = mounts_next(NULL); mount; mount = mounts_next(mount)) {
		const struct mount *first = mounts_next(NULL);
		while (strcmp(mount_type(first), mount_type(mount)) != 0)
			first = mounts_next(first);
		if (first == mount && index-- == 0)
			return mount_type(mount);
	}
	return NULL;
}
