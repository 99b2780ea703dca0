// The stat and access families.
#include <string.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "platform/x86_64.h"
#include "sentry/shortcut/answers.h"
#include "sentry/vfs/attributes.h"
#include "sentry/vfs/fd_table.h"
#include "sentry/vfs/mount.h"
#include "sentry/vfs/permission.h"
#include "syscalls/path_argument.h"

#ifndef AT_HANDLE_FID
#define AT_HANDLE_FID 0x200
#endif
// Opaque to the workload.
#define HANDLE_TYPE 1
#define STAT_FLAGS (AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH | AT_NO_AUTOMOUNT | AT_STATX_SYNC_TYPE)

int path_status(struct task *task, const struct path *path, struct stat *out)
{
	struct attributes attributes;
	int error = path_attributes(task, path, &attributes);
	if (error)
		return error;
	*out = (struct stat){
		.st_dev = attributes.device,
		.st_ino = attributes.number,
		.st_nlink = attributes.links,
		.st_mode = attributes.mode,
		.st_uid = attributes.uid,
		.st_gid = attributes.gid,
		.st_rdev = attributes.special_device,
		.st_size = attributes.size,
		.st_blksize = GUEST_PAGE_SIZE,
		.st_blocks = attributes.blocks,
		.st_atim = attributes.accessed,
		.st_mtim = attributes.modified,
		.st_ctim = attributes.changed,
	};
	return 0;
}

static long stat_to_user(struct task *task, const struct path *path, struct uaddr to)
{
	struct stat status;
	int error = path_status(task, path, &status);
	if (error)
		return error;
	answers_note_status(task, path, &status);
	return copy_to_user(task, to, &status, sizeof status);
}

// With AT_EMPTY_PATH, the stat calls take a null path for an empty one.
static int find_for_stat(struct path *out, struct task *task, int folder_fd, struct uaddr text, int flags)
{
	if (flags & ~STAT_FLAGS)
		return -EINVAL;
	if (uaddr_is_null(text) && (flags & AT_EMPTY_PATH))
		return path_lookup((struct location){task, folder_fd, ""}, flags, out);
	return path_argument_find(out, task, folder_fd, text, flags, PURPOSE_READ);
}

static long stat_at(struct task *task, int folder_fd, struct uaddr text, struct uaddr to, int flags)
{
	SCOPED_PATH struct path path = {0};
	int error = find_for_stat(&path, task, folder_fd, text, flags);
	return error ? error : stat_to_user(task, &path, to);
}

long sys_stat(struct task *task, const struct syscall_args *args)
{
	return stat_at(task, AT_FDCWD, arg_address(args, 0), arg_address(args, 1), 0);
}

long sys_lstat(struct task *task, const struct syscall_args *args)
{
	return stat_at(task, AT_FDCWD, arg_address(args, 0), arg_address(args, 1), AT_SYMLINK_NOFOLLOW);
}

long sys_newfstatat(struct task *task, const struct syscall_args *args)
{
	return stat_at(task, arg_int(args, 0), arg_address(args, 1), arg_address(args, 2), arg_int(args, 3));
}

long sys_fstat(struct task *task, const struct syscall_args *args)
{
	SCOPED_FILE struct file *file = fd_get_any(task, arg_int(args, 0));
	return file ? stat_to_user(task, &file->path, arg_address(args, 1)) : -EBADF;
}

static struct statx_timestamp statx_time(struct timespec time)
{
	return (struct statx_timestamp){.tv_sec = time.tv_sec, .tv_nsec = (uint32_t)time.tv_nsec};
}

static struct statx statx_of(const struct path *path, const struct attributes *attributes)
{
	return (struct statx){
		.stx_mask = STATX_BASIC_STATS | STATX_MNT_ID | (attributes->born.tv_sec ? STATX_BTIME : 0),
		.stx_blksize = GUEST_PAGE_SIZE,
		.stx_attributes = path->dentry == path->mount->root ? STATX_ATTR_MOUNT_ROOT : 0,
		.stx_attributes_mask = STATX_ATTR_MOUNT_ROOT,
		.stx_nlink = attributes->links,
		.stx_uid = attributes->uid,
		.stx_gid = attributes->gid,
		.stx_mode = attributes->mode,
		.stx_ino = attributes->number,
		.stx_size = attributes->size,
		.stx_blocks = attributes->blocks,
		.stx_atime = statx_time(attributes->accessed),
		.stx_btime = statx_time(attributes->born),
		.stx_ctime = statx_time(attributes->changed),
		.stx_mtime = statx_time(attributes->modified),
		.stx_rdev_major = major(attributes->special_device),
		.stx_rdev_minor = minor(attributes->special_device),
		.stx_dev_major = major(attributes->device),
		.stx_dev_minor = minor(attributes->device),
		.stx_mnt_id = path->mount->id,
	};
}

long sys_statx(struct task *task, const struct syscall_args *args)
{
	int flags = arg_int(args, 2);
	if ((flags & AT_STATX_SYNC_TYPE) == AT_STATX_SYNC_TYPE || (arg_uint(args, 3) & STATX__RESERVED))
		return -EINVAL;
	SCOPED_PATH struct path path = {0};
	struct attributes attributes;
	int error = find_for_stat(&path, task, arg_int(args, 0), arg_address(args, 1), flags);
	if (!error)
		error = path_attributes(task, &path, &attributes);
	if (error)
		return error;
	struct statx status = statx_of(&path, &attributes);
	return copy_to_user(task, arg_address(args, 4), &status, sizeof status);
}

long sys_name_to_handle_at(struct task *task, const struct syscall_args *args)
{
	struct {
		uint32_t size, type;
		uint64_t identity[2];
	} handle = {.size = sizeof handle.identity, .type = HANDLE_TYPE};
	int flags = arg_int(args, 4);
	if (flags & ~(AT_SYMLINK_FOLLOW | AT_EMPTY_PATH | AT_HANDLE_FID))
		return -EINVAL;
	SCOPED_PATH struct path path = {0};
	uint32_t room;
	int error = path_argument_find(&path, task, arg_int(args, 0), arg_address(args, 1),
				       follow_if_asked(flags), PURPOSE_READ);
	if (!error)
		error = copy_from_user(task, &room, arg_address(args, 2), sizeof room);
	if (error || room > MAX_HANDLE_SZ)
		return error ? error : -EINVAL;

	handle.identity[0] = path_inode(&path)->attributes.device;
	handle.identity[1] = path_inode(&path)->attributes.number;
	bool fits = room >= handle.size;
	if (copy_to_user(task, arg_address(args, 3), &path.mount->id, sizeof path.mount->id) ||
	    copy_to_user(task, arg_address(args, 2), &handle, sizeof handle - (fits ? 0 : handle.size)))
		return -EFAULT;
	return fits ? 0 : -EOVERFLOW;
}

static long access_at(struct task *task, int folder_fd, struct uaddr text, int access, int flags)
{
	if ((access & ~(R_OK | W_OK | X_OK)) || (flags & ~(AT_EACCESS | AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH)))
		return -EINVAL;
	struct path_argument path;
	int error = path_argument_read(&path, task, folder_fd, text);
	return error ? error : path_access(path.location, access, flags);
}

long sys_access(struct task *task, const struct syscall_args *args)
{
	return access_at(task, AT_FDCWD, arg_address(args, 0), arg_int(args, 1), 0);
}

long sys_faccessat(struct task *task, const struct syscall_args *args)
{
	return access_at(task, arg_int(args, 0), arg_address(args, 1), arg_int(args, 2), 0);
}

long sys_faccessat2(struct task *task, const struct syscall_args *args)
{
	return access_at(task, arg_int(args, 0), arg_address(args, 1), arg_int(args, 2), arg_int(args, 3));
}
