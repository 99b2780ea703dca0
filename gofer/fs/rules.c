#include "gofer/fs/rules.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/xattr.h>
#include <unistd.h>
// After glibc's header, with which it would clash.
#include <linux/xattr.h>

#include "base/alloc.h"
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

static int check_identity(const struct fs_gofer *gofer, const struct place *place, enum change_kind kind)
{
	struct fs_attributes leaf;
	const struct grant *grant =
		tree_stat(place->folder, place->leaf, &leaf) ? NULL : grant_of(gofer, &leaf);
	if (grant && grant->access != GRANT_WRITE)
		return -EROFS;
	if (grant && grant->is_folder && kind == CHANGE_NAME)
		return -EBUSY;
	return grant && kind == CHANGE_IN_PLACE ? 0 : check_ancestors(gofer, place->folder);
}

static int check_name(const struct fs_gofer *gofer, struct file_name name, enum change_kind kind)
{
	SCOPED_MEM char *path = name_on_host(name);
	if (!path)
		return -ENOMEM;
	if (!file_policy_may_write(gofer->policy, name.root->grant, path))
		return -EROFS;
	return kind == CHANGE_NAME && file_policy_holds_grant(gofer->policy, path) ? -EBUSY : 0;
}

int rules_place_to_change(const struct fs_gofer *gofer, struct file_name name, enum change_kind kind,
			  struct place *out)
{
	SCOPED_PLACE struct place place = {0};
	int error = check_name(gofer, name, kind);
	if (!error)
		error = tree_find_place(name, &place);
	if (!error && name.root->holds_read_grant)
		error = check_identity(gofer, &place, kind);
	if (error)
		return error;
	*out = place;
	place.owns_folder = false;
	return 0;
}

int rules_file_to_change(struct fs_gofer *gofer, const struct object *object, struct found *out)
{
	if (object->handle) {
		struct handle handle;
		int error = handles_get(&gofer->handles, object->handle, &handle);
		if (error)
			return error;
		host_close(&handle.fd);
		return handle.unnamed ? tree_find(gofer, object, out) : -EPERM;
	}
	SCOPED_PLACE struct place place = {0};
	int error = rules_place_to_change(gofer, object->name, CHANGE_IN_PLACE, &place);
	return error ? error : tree_find_at(object->name.root, &place, object->inode, out);
}

mode_t rules_mode(uint32_t mode)
{
	return mode & (ACCESSPERMS | S_ISVTX);
}

int rules_disarm(struct found *file)
{
	if (!S_ISREG(file->attributes.mode))
		return 0;
	struct descriptor_path path = tree_path_of(file->fd);
	// Setting the size makes the host drop a file's capabilities, for which we lack the privilege.
	if (getxattr(path.text, XATTR_NAME_CAPS, NULL, 0) >= 0 &&
	    truncate(path.text, (off_t)file->attributes.size) != 0)
		return host_error();
	if (!(file->attributes.mode & (S_ISUID | S_ISGID)))
		return 0;
	file->attributes.mode &= ~(uint32_t)(S_ISUID | S_ISGID);
	return (int)host_result(fchmodat(AT_FDCWD, path.text, rules_mode(file->attributes.mode), 0));
}
