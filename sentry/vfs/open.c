#include "sentry/vfs/open.h"

#include <errno.h>
#include <unistd.h>

#include "base/alloc.h"
#include "sentry/vfs/attributes.h"
#include "sentry/vfs/folder.h"
#include "sentry/vfs/hooks.h"
#include "sentry/vfs/lease.h"
#include "sentry/vfs/mount.h"
#include "sentry/vfs/names.h"
#include "sentry/vfs/permission.h"
#include "sentry/vfs/walk.h"
#include "sentry/vfs/watch.h"

#define PATH_ONLY_FLAGS (O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
#define OPEN_TIME_FLAGS (O_CREAT | O_EXCL | O_NOCTTY | O_TRUNC | O_CLOEXEC)
#define TMPFILE_BIT (O_TMPFILE & ~O_DIRECTORY)
#define RESOLVE_FLAGS \
	(RESOLVE_NO_XDEV | RESOLVE_NO_MAGICLINKS | RESOLVE_NO_SYMLINKS | RESOLVE_BENEATH | RESOLVE_IN_ROOT | \
	 RESOLVE_CACHED)
// How often an open starts again because the name that it was about to make appeared.
#define MAX_ATTEMPTS 16

struct open_how open_how_from(int flags, mode_t mode)
{
	flags &= flags & O_PATH ? PATH_ONLY_FLAGS : OPEN_FLAGS;
	return (struct open_how){.flags = flags,
				 .mode = flags & (O_CREAT | TMPFILE_BIT) ? mode & ALLPERMS : 0};
}

int open_how_check(const struct open_how *how)
{
	struct open_how understood = open_how_from((int)how->flags, how->mode);
	uint64_t flags = how->flags;
	if (flags != understood.flags || how->mode != understood.mode || (how->resolve & ~RESOLVE_FLAGS))
		return -EINVAL;
	if ((how->resolve & RESOLVE_BENEATH) && (how->resolve & RESOLVE_IN_ROOT))
		return -EINVAL;
	if ((flags & O_CREAT) && (flags & O_DIRECTORY))
		return -EINVAL;
	if ((flags & TMPFILE_BIT) && (!(flags & O_DIRECTORY) || (flags & O_ACCMODE) == O_RDONLY))
		return -EINVAL;
	return (how->resolve & RESOLVE_CACHED) && (flags & (O_TRUNC | O_CREAT | TMPFILE_BIT)) ? -EAGAIN : 0;
}

static void release_path_only(struct file *file)
{
	mem_free(file);
}

static int open_path_only(const struct path *path, int flags, struct file **out)
{
	static const struct file_ops ops = {.release = release_path_only};
	struct file *file = mem_alloc(sizeof *file);
	if (!file)
		return -ENOMEM;
	file_init(file, &ops, flags & ~O_CLOEXEC);
	file->path = path_get(path);
	*out = file;
	return 0;
}

static int access_for(int flags)
{
	int mode = flags & O_ACCMODE;
	return (mode != O_WRONLY ? R_OK : 0) | (mode != O_RDONLY || (flags & O_TRUNC) ? W_OK : 0);
}

static int permit_open(struct task *task, const struct path *path, int flags)
{
	const struct inode *inode = path_inode(path);
	mode_t mode = inode->attributes.mode;
	int access = access_for(flags);
	if (S_ISLNK(mode))
		return -ELOOP;
	if (S_ISDIR(mode) && ((access & W_OK) || (flags & O_CREAT)))
		return -EISDIR;
	if ((S_ISCHR(mode) || S_ISBLK(mode)) && !(path->mount->flags & MOUNT_DEVICES))
		return -EACCES;
	int error = S_ISREG(mode) && (access & W_OK) ? permit_change(path, NULL) : 0;
	if (!error)
		error = inode_permit(task, inode, access);
	if (!error && (flags & O_NOATIME) && !inode_is_owned_by(inode, task))
		error = -EPERM;
	return error;
}

static int open_regular(struct task *task, struct dentry *dentry, int flags, struct file **out)
{
	struct inode *inode = dentry->inode;
	int writing = (access_for(flags) & W_OK) != 0;
	if (writing && inode->writers < 0)
		return -ETXTBSY;
	// Counted meanwhile, so that no exec or lease slips in while this sleeps.
	inode->writers += writing;
	int error = leases_break(inode, task, writing, flags & O_NONBLOCK);
	if (!error)
		error = inode->ops->open(task, dentry, flags, out);
	inode->writers -= writing;
	return error;
}

static int open_by_type(struct task *task, struct dentry *dentry, int flags, struct file **out)
{
	struct inode *inode = dentry->inode;
	if (inode_is_folder(inode))
		return folder_open(flags, out);
	if (inode->ops->open)
		return inode_is_regular(inode) ? open_regular(task, dentry, flags, out)
					       : inode->ops->open(task, dentry, flags, out);
	if (S_ISFIFO(inode->attributes.mode))
		return fifo_open(task, inode, flags, out);
	if (S_ISCHR(inode->attributes.mode))
		return character_device_open(task, inode->attributes.special_device, flags, out);
	return -ENXIO;
}

// Makes a file that its kind has just opened ready for use, and takes over the reference.
static int finish_open(struct task *task, const struct path *path, struct file *opened, struct file **out)
{
	SCOPED_FILE struct file *file = opened;
	bool truncates = file->flags & O_TRUNC;
	file->flags = (file->flags & ~OPEN_TIME_FLAGS) | KERNEL_O_LARGEFILE;
	// A device may answer with a file that already has a path of its own.
	if (!file->path.dentry) {
		file->path = path_get(path);
		file_count_opener(file);
		watch_report_file(path->dentry, IN_OPEN);
	}
	int error = truncates && inode_is_regular(file_inode(file)) ? file_truncate_on_open(file, task) : 0;
	if (!error)
		*out = TAKE(file);
	return error;
}

static int open_permitted(struct task *task, const struct path *path, int flags, struct file **out)
{
	struct file *file;
	int error = open_by_type(task, path->dentry, flags & ~KERNEL_O_LARGEFILE, &file);
	if (error)
		return error;
	if ((flags & O_TRUNC) && !(file->flags & O_TRUNC) && inode_is_regular(path_inode(path)))
		watch_report_file(path->dentry, IN_MODIFY);
	return finish_open(task, path, file, out);
}

int path_open_found(struct task *task, const struct path *path, int flags, struct file **out)
{
	if ((flags & O_DIRECTORY) && !inode_is_folder(path_inode(path)))
		return -ENOTDIR;
	if (flags & O_PATH)
		return open_path_only(path, flags, out);
	int error = permit_open(task, path, flags);
	return error ? error : open_permitted(task, path, flags, out);
}

// Whoever makes a file may open it, whatever its mode.
static int create_and_open(struct walk *walk, const struct open_how *how, struct file **out)
{
	int flags = (int)how->flags & ~(O_TRUNC | KERNEL_O_LARGEFILE);
	struct creation creation = {.mode = S_IFREG | how->mode, .open_flags = flags};
	SCOPED_PATH struct path made = {0};
	int error = flags & TMPFILE_BIT ? name_create_unlinked(walk, &creation, &made)
					: name_create(walk, &creation, &made);
	if (error)
		return error;
	error = creation.opened ? finish_open(walk->task, &made, creation.opened, out)
				: open_permitted(walk->task, &made, flags, out);
	if (!error)
		(*out)->created = flags & O_CREAT;
	return error;
}

static int open_or_create(struct walk *walk, const struct open_how *how, struct file **out)
{
	int result;
	do {
		result = walk_to_parent(walk);
		if (result)
			return result;
		if (walk_name_is_plain(walk) && walk_has_trailing_slash(walk))
			return -EISDIR;
		if (how->flags & O_EXCL)
			return create_and_open(walk, how, out);
		result = walk_last_step(walk, !(how->flags & O_NOFOLLOW));
	} while (result == WALK_ON);
	if (result == -ENOENT && walk_name_is_plain(walk))
		return create_and_open(walk, how, out);
	return result ? result : path_open_found(walk->task, &walk->at, (int)how->flags, out);
}

static int open_existing(struct walk *walk, const struct open_how *how, struct file **out)
{
	int error = walk_to_end(walk, how->flags & O_NOFOLLOW ? AT_SYMLINK_NOFOLLOW : 0);
	if (error)
		return error;
	if (!(how->flags & TMPFILE_BIT))
		return path_open_found(walk->task, &walk->at, (int)how->flags, out);
	return inode_is_folder(path_inode(&walk->at)) ? create_and_open(walk, how, out) : -ENOTDIR;
}

static enum purpose purpose_of_open(int flags)
{
	bool writes = access_for(flags) & W_OK;
	if (!(flags & O_CREAT))
		return writes ? PURPOSE_CHANGE : PURPOSE_READ;
	return writes && !(flags & O_EXCL) ? PURPOSE_WRITE : PURPOSE_MAKE;
}

int path_open_how(struct location location, const struct open_how *how, struct file **out)
{
	for (int attempt = 1;; attempt++) {
		SCOPED_WALK struct walk walk = walk_for(location);
		walk.resolve = how->resolve;
		walk.open_flags = (int)how->flags & ~KERNEL_O_LARGEFILE;
		walk.purpose = purpose_of_open(walk.open_flags);
		int error = how->flags & O_CREAT ? open_or_create(&walk, how, out)
						 : open_existing(&walk, how, out);
		bool lost_race = error == -EEXIST && !(how->flags & O_EXCL);
		if (!lost_race || attempt == MAX_ATTEMPTS)
			return error;
	}
}

int path_open(struct location location, int flags, mode_t mode, struct file **out)
{
	struct open_how how = open_how_from(flags, mode);
	int error = open_how_check(&how);
	return error ? error : path_open_how(location, &how, out);
}

static int permit_execution(struct task *task, const struct path *path)
{
	const struct inode *inode = path_inode(path);
	if (inode_is_symlink(inode))
		return -ELOOP;
	if (!inode_is_regular(inode) || (path->mount->flags & MOUNT_NO_EXEC))
		return -EACCES;
	return inode_permit(task, inode, X_OK);
}

int path_open_executable(struct location location, int flags, struct file **out)
{
	SCOPED_WALK struct walk walk = walk_for(location);
	SCOPED_FILE struct file *file = NULL;
	walk.open_flags = O_RDONLY;
	int error = walk_to_end(&walk, flags);
	if (!error)
		error = permit_execution(location.task, &walk.at);
	if (!error)
		error = open_permitted(location.task, &walk.at, O_RDONLY, &file);
	if (error)
		return error;
	if (file_inode(file)->writers > 0)
		return -ETXTBSY;
	file_inode(file)->writers--;
	file->executing = true;
	*out = TAKE(file);
	return 0;
}
