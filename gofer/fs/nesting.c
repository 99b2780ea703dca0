#include "gofer/fs/nesting.h"

#include <errno.h>
#include <fcntl.h>

#include "base/host.h"

static bool is_root_of(const struct root *root, const struct fs_attributes *file)
{
	if (root->grant->is_folder)
		return root->device == file->device && root->inode == file->inode;
	struct fs_attributes granted;
	return S_ISREG(file->mode) && tree_stat(root->folder, root->leaf, &granted) == 0 &&
	       granted.device == file->device && granted.inode == file->inode;
}

// The widest grant of this very file or folder, or NULL.
static const struct grant *grant_of(const struct fs_gofer *gofer, const struct fs_attributes *file)
{
	const struct grant *grant = NULL;
	for (size_t i = 0; i < gofer->policy->count && !(grant && grant->access == GRANT_WRITE); i++) {
		if (is_root_of(&gofer->roots[i], file))
			grant = gofer->roots[i].grant;
	}
	return grant;
}

// Climbs to the nearest granted folder, and gives its verdict.
static int check_ancestors(const struct fs_gofer *gofer, int start)
{
	SCOPED_FD int folder = -1;
	struct fs_attributes below = {0};
	for (int current = start;; current = folder) {
		struct fs_attributes here;
		int error = tree_stat(current, "", &here);
		if (error)
			return error;
		const struct grant *grant = grant_of(gofer, &here);
		if (grant)
			return grant->access == GRANT_WRITE ? 0 : -EROFS;
		if (here.device == below.device && here.inode == below.inode)
			return -EROFS;
		below = here;
		int parent = (int)host_result(openat(current, "..", O_PATH | O_CLOEXEC));
		if (parent < 0)
			return parent;
		host_close(&folder);
		folder = parent;
	}
}

int nesting_check(const struct fs_gofer *gofer, const struct place *place, bool moves)
{
	struct fs_attributes leaf;
	const struct grant *grant =
		tree_stat(place->folder, place->leaf, &leaf) ? NULL : grant_of(gofer, &leaf);
	if (grant && grant->access != GRANT_WRITE)
		return -EROFS;
	if (grant && grant->is_folder && moves)
		return -EBUSY;
	return grant && !moves ? 0 : check_ancestors(gofer, place->folder);
}
