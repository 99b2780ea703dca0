#include "gofer/fs/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/host.h"

#define OWN_DESCRIPTORS "/proc/self/fd/"

// Since Linux 7.2.
#ifndef OPENAT2_REGULAR
#define OPENAT2_REGULAR (UINT64_C(1) << 32)
#endif

static int open_resolving(int folder, const char *path, uint64_t flags, mode_t mode, uint64_t resolve)
{
	struct open_how how = {flags | O_NOFOLLOW | O_CLOEXEC, mode, resolve | RESOLVE_NO_SYMLINKS};
	return (int)host_result(syscall(SYS_openat2, folder, path, &how, sizeof how));
}

// The host's /proc holds the memory and the secrets of our own processes, so no folder grant reaches it.
static int refuse_procfs(int fd)
{
	struct statfs filesystem;
	if (fd < 0 || (fstatfs(fd, &filesystem) == 0 && filesystem.f_type != PROC_SUPER_MAGIC))
		return fd;
	close(fd);
	return -EACCES;
}

static int open_beneath(int folder, const char *path, int flags, mode_t mode)
{
	int fd = open_resolving(folder, path, flags, mode, RESOLVE_BENEATH | RESOLVE_NO_XDEV);
	return fd == -EXDEV ? refuse_procfs(open_resolving(folder, path, flags, mode, RESOLVE_BENEATH)) : fd;
}

// Opens the folder at the first `length` bytes of `path`, in as many steps as the host's limit takes.
static int open_folder(int start, const char *path, size_t length)
{
	SCOPED_FD int folder = -1;
	for (;;) {
		char piece[PATH_MAX];
		const char *end = length < sizeof piece ? path + length : memrchr(path, '/', sizeof piece);
		if (!end)
			return -ENAMETOOLONG;
		size_t step = (size_t)(end - path);
		*(char *)mempcpy(piece, path, step) = '\0';
		int next = open_beneath(folder < 0 ? start : folder, piece, O_PATH | O_DIRECTORY, 0);
		if (next < 0 || step == length)
			return next;
		host_close(&folder);
		folder = next;
		path += step + 1;
		length -= step + 1;
	}
}

int tree_open(int folder, const char *path, int flags, mode_t mode)
{
	const char *slash = strlen(path) < PATH_MAX ? NULL : strrchr(path, '/');
	if (!slash)
		return open_beneath(folder, path, flags, mode);
	SCOPED_FD int parent = open_folder(folder, path, (size_t)(slash - path));
	return parent < 0 ? parent : open_beneath(parent, slash + 1, flags, mode);
}

int tree_open_absolute(const char *path)
{
	return open_resolving(AT_FDCWD, path, O_PATH | O_DIRECTORY, 0, 0);
}

int tree_open_root(struct root *root)
{
	const struct grant *grant = root->grant;
	const char *leaf = strrchr(grant->path, '/') + 1;
	SCOPED_MEM char *path =
		mem_strndup(grant->path, grant->is_folder ? SIZE_MAX : (size_t)(leaf - grant->path));
	if (!path)
		return -ENOMEM;
	SCOPED_FD int folder = tree_open_absolute(path);
	if (grant->is_folder)
		folder = refuse_procfs(folder);
	struct fs_attributes attributes = {0};
	int error = folder < 0 ? folder : tree_stat(folder, "", &attributes);
	if (error)
		return error;
	root->folder = take_fd(&folder);
	root->leaf = grant->is_folder ? "." : leaf;
	root->device = attributes.device;
	root->inode = attributes.inode;
	return 0;
}

static struct fs_time time_from_statx(struct statx_timestamp time)
{
	return (struct fs_time){time.tv_sec, time.tv_nsec};
}

// An overlay gives a file a new time of birth when it copies that up, and whoever tells files apart by it
// would see another file. Only a device without a major number can be one, and the answers are remembered.
static bool is_on_overlay(int folder, const char *leaf, const struct statx *status)
{
	static _Atomic uint32_t answers[64]; // a minor number, and then one bit
	if (status->stx_dev_major != 0)
		return false;
	_Atomic uint32_t *slot = &answers[status->stx_dev_minor % ARRAY_SIZE(answers)];
	uint32_t answer = *slot;
	if (answer >> 1 == status->stx_dev_minor)
		return answer & 1;
	SCOPED_FD int file = *leaf ? open_resolving(folder, leaf, O_PATH, 0, 0) : -1;
	struct statfs filesystem;
	if (fstatfs(*leaf ? file : folder, &filesystem) < 0)
		return false;
	bool is_overlay = filesystem.f_type == OVERLAYFS_SUPER_MAGIC;
	*slot = status->stx_dev_minor << 1 | is_overlay;
	return is_overlay;
}

int tree_stat(int folder, const char *leaf, struct fs_attributes *out)
{
	struct statx status;
	if (statx(folder, leaf, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_EMPTY_PATH,
		  STATX_BASIC_STATS | STATX_BTIME, &status) != 0)
		return host_error();
	*out = (struct fs_attributes){
		.device = makedev(status.stx_dev_major, status.stx_dev_minor),
		.inode = status.stx_ino,
		.size = status.stx_size,
		.blocks = status.stx_blocks,
		.mode = status.stx_mode,
		.links = status.stx_nlink,
		.uid = status.stx_uid,
		.gid = status.stx_gid,
		.block_size = status.stx_blksize,
		.special_device = (uint32_t)makedev(status.stx_rdev_major, status.stx_rdev_minor),
		.accessed = time_from_statx(status.stx_atime),
		.modified = time_from_statx(status.stx_mtime),
		.changed = time_from_statx(status.stx_ctime),
	};
	if ((status.stx_mask & STATX_BTIME) && !is_on_overlay(folder, leaf, &status))
		out->born = time_from_statx(status.stx_btime);
	return 0;
}

int tree_link_target(int fd, struct link_target *out)
{
	long length = host_result(readlinkat(fd, "", out->text, sizeof out->text - 1));
	if (length < 0)
		return (int)length;
	out->text[length] = '\0';
	return 0;
}

int tree_list_some(int folder, tree_visitor *visit, void *context)
{
	_Alignas(struct dirent64) char batch[TREE_LIST_BATCH];
	long size = host_result(getdents64(folder, batch, sizeof batch));
	for (long at = 0; at < size;) {
		const struct dirent64 *entry = (const void *)(batch + at);
		bool is_dots = strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0;
		int error = is_dots ? 0 : visit(context, folder, entry);
		if (error)
			return error;
		at += entry->d_reclen;
	}
	return size > 0 ? 1 : (int)size;
}

void place_release(struct place *place)
{
	if (place->owns_folder)
		host_close(&place->folder);
}

void found_release(struct found *found)
{
	host_close(&found->fd);
}

// The same name, as a path of any depth below the root's folder.
static struct place place_below_root(struct file_name name)
{
	return (struct place){name.root->folder, *name.path ? name.path : name.root->leaf, false};
}

int tree_create(struct file_name name, int access, mode_t mode)
{
	struct place place = place_below_root(name);
	int fd = tree_open(place.folder, place.leaf, O_CREAT | O_EXCL | access, tree_mode(mode));
	// A symlink has taken the place of a folder on the way.
	return fd == -ELOOP ? -ENOTDIR : fd;
}

int tree_find_place(struct file_name name, struct place *out)
{
	const char *slash = strrchr(name.path, '/');
	if (!slash) {
		*out = place_below_root(name);
		return 0;
	}
	int folder = open_folder(name.root->folder, name.path, (size_t)(slash - name.path));
	if (folder < 0)
		return folder;
	*out = (struct place){folder, slash + 1, true};
	return 0;
}

// Takes over `fd`, which may be a negative errno.
static int examine(const struct root *root, int fd, uint64_t inode, struct found *out)
{
	SCOPED_FOUND struct found found = {.fd = fd, .root = root};
	int error = fd < 0 ? fd : tree_stat(fd, "", &found.attributes);
	if (error)
		return error;
	// Whatever else the host has put in the place of a granted file was not granted.
	if (!root->grant->is_folder && !S_ISREG(found.attributes.mode))
		return -EACCES;
	if (inode && inode != found.attributes.inode)
		return -ESTALE;
	*out = found;
	found.fd = -1;
	return 0;
}

int tree_find_at(const struct root *root, const struct place *place, uint64_t inode, struct found *out)
{
	// Looking up "." would take search permission, which the owner of a granted folder may have dropped.
	int fd = strcmp(place->leaf, ".") == 0 ? (int)host_result(fcntl(place->folder, F_DUPFD_CLOEXEC, 0))
					       : tree_open(place->folder, place->leaf, O_PATH, 0);
	return examine(root, fd, inode, out);
}

int tree_find_name(struct file_name name, uint64_t inode, struct found *out)
{
	struct place place = place_below_root(name);
	return tree_find_at(name.root, &place, inode, out);
}

int tree_find_opened(struct file_name name, uint64_t inode, mode_t type, struct found *out)
{
	static atomic_bool lacks_regular;
	if (!*name.path || (type == S_IFREG && lacks_regular))
		return tree_find_name(name, inode, out);
	// Whether to wait for a lease is for the open that follows to decide.
	uint64_t flags = type == S_IFREG ? OPENAT2_REGULAR | O_NONBLOCK : O_DIRECTORY;
	int fd = open_resolving(name.root->folder, name.path, flags, 0, RESOLVE_BENEATH | RESOLVE_NO_XDEV);
	if (fd == -EINVAL && type == S_IFREG)
		lacks_regular = true;
	if (fd < 0)
		return fd == -ENOENT ? fd : tree_find_name(name, inode, out);
	int error = examine(name.root, fd, inode, out);
	if (!error)
		out->is_readable = (out->attributes.mode & S_IFMT) == type;
	return error;
}

int tree_find_handle(struct fs_gofer *gofer, uint64_t number, struct found *out)
{
	struct handle handle;
	int error = handles_get(&gofer->handles, number, &handle);
	return error ? error : examine(handle.root, handle.fd, 0, out);
}

mode_t tree_mode(uint32_t mode)
{
	return mode & (ACCESSPERMS | S_ISVTX);
}

int tree_set_mode(int fd, mode_t mode)
{
	return (int)host_result(fchmodat(AT_FDCWD, tree_path_of(fd).text, mode, 0));
}

// Not by truncate, which the filter must refuse: before Linux 6.2, Landlock lets it reach any file.
int tree_set_size(int fd, off_t size)
{
	SCOPED_FD int writable =
		(int)host_result(openat(AT_FDCWD, tree_path_of(fd).text, O_WRONLY | O_CLOEXEC));
	return writable < 0 ? writable : (int)host_result(ftruncate(writable, size));
}

int tree_set_times(int fd, struct fs_time accessed, struct fs_time modified)
{
	struct timespec times[] = {fs_time_to_timespec(accessed), fs_time_to_timespec(modified)};
	return (int)host_result(utimensat(fd, "", times, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW));
}

// Its name in the gofer's `own_descriptors`.
static const char *number_in(const struct descriptor_path *path)
{
	return path->text + strlen(OWN_DESCRIPTORS);
}

// This follows only the link in /proc.
int tree_link(const struct found *file, const struct place *place)
{
	struct descriptor_path path = tree_path_of(file->fd);
	return (int)host_result(linkat(file->root->gofer->own_descriptors, number_in(&path), place->folder,
				       place->leaf, AT_SYMLINK_FOLLOW));
}

struct descriptor_path tree_path_of(int fd)
{
	struct descriptor_path path;
	snprintf(path.text, sizeof path.text, OWN_DESCRIPTORS "%d", fd);
	return path;
}

int tree_reopen(const struct fs_gofer *gofer, const struct found *found, int flags)
{
	if (S_ISLNK(found->attributes.mode))
		return -ELOOP;
	if (!S_ISREG(found->attributes.mode) && !S_ISDIR(found->attributes.mode))
		return -ENXIO;
	struct descriptor_path path = tree_path_of(found->fd);
	return (int)host_result(openat(gofer->own_descriptors, number_in(&path), flags | O_CLOEXEC));
}

int tree_open_found(const struct fs_gofer *gofer, struct found *found, int flags)
{
	bool suits = (flags & ~O_NONBLOCK) ==
		     (S_ISDIR(found->attributes.mode) ? O_RDONLY | O_DIRECTORY : O_RDONLY);
	return found->is_readable && suits ? take_fd(&found->fd) : tree_reopen(gofer, found, flags);
}
