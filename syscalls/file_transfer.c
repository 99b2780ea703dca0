// The read and write families, lseek and copy_file_range.
#include <unistd.h>

#include "sentry/shortcut/answers.h"
#include "sentry/task/usage.h"
#include "sentry/vfs/file.h"
#include "syscalls/syscall.h"

enum {
	READING = 0,
	WRITING = 1 << 0,
	VECTORED = 1 << 1,
	AT_OFFSET = 1 << 2,
};

// All ten calls start with a descriptor, an address and a count, and go on with the offset if they have one.
static long transfer(struct task *task, const struct syscall_args *args, unsigned form, int flags)
{
	off_t offset = arg_long(args, 3);
	if ((form & AT_OFFSET) && offset < 0)
		return -EINVAL;
	SCOPED_FILE struct file *file = fd_get(task, arg_int(args, 0));
	if (!file)
		return -EBADF;
	if ((form & AT_OFFSET) && !file->ops->positioned)
		return -ESPIPE;
	if (!(form & WRITING ? file_is_writable(file) : file_is_readable(file)))
		return -EBADF;

	SCOPED_IO struct io io = {0};
	int error = form & VECTORED ? io_from_user_vector(&io, task, arg_address(args, 1), arg_uint(args, 2))
				    : io_from_user(&io, task, arg_address(args, 1), arg_ulong(args, 2));
	if (error || ((form & VECTORED) && io_left(&io) == 0))
		return error;
	long result = (form & WRITING ? file_write : file_read)(file, &io, form & AT_OFFSET ? &offset : NULL,
								flags);
	task_count_transfer(task, form & WRITING, result);
	return result;
}

long sys_read(struct task *task, const struct syscall_args *args)
{
	answers_note_read(task, arg_int(args, 0), arg_ulong(args, 2));
	long result = transfer(task, args, READING, 0);
	if (result > 0 && (uint64_t)result < arg_ulong(args, 2))
		answers_note_end(task, arg_int(args, 0));
	return result;
}

long sys_write(struct task *task, const struct syscall_args *args)
{
	return transfer(task, args, WRITING, 0);
}

long sys_pread64(struct task *task, const struct syscall_args *args)
{
	answers_note_read(task, arg_int(args, 0), arg_ulong(args, 2));
	return transfer(task, args, READING | AT_OFFSET, 0);
}

long sys_pwrite64(struct task *task, const struct syscall_args *args)
{
	return transfer(task, args, WRITING | AT_OFFSET, 0);
}

long sys_readv(struct task *task, const struct syscall_args *args)
{
	return transfer(task, args, READING | VECTORED, 0);
}

long sys_writev(struct task *task, const struct syscall_args *args)
{
	return transfer(task, args, WRITING | VECTORED, 0);
}

long sys_preadv(struct task *task, const struct syscall_args *args)
{
	return transfer(task, args, READING | VECTORED | AT_OFFSET, 0);
}

long sys_pwritev(struct task *task, const struct syscall_args *args)
{
	return transfer(task, args, WRITING | VECTORED | AT_OFFSET, 0);
}

long sys_preadv2(struct task *task, const struct syscall_args *args)
{
	return transfer(task, args, READING | VECTORED | (arg_long(args, 3) == -1 ? 0 : AT_OFFSET),
			arg_int(args, 5));
}

long sys_pwritev2(struct task *task, const struct syscall_args *args)
{
	return transfer(task, args, WRITING | VECTORED | (arg_long(args, 3) == -1 ? 0 : AT_OFFSET),
			arg_int(args, 5));
}

long sys_lseek(struct task *task, const struct syscall_args *args)
{
	SCOPED_FILE struct file *file = fd_get(task, arg_int(args, 0));
	return file ? file_seek(file, task, arg_long(args, 1), arg_int(args, 2)) : -EBADF;
}

// One end of a copy: at the offset that `address` holds, or at the file's position if that is null.
struct copy_end {
	struct file *file;
	struct uaddr address;
	off_t offset;
};

static int load_offset(struct task *task, struct copy_end *end)
{
	if (!uaddr_is_null(end->address))
		return copy_from_user(task, &end->offset, end->address, sizeof end->offset);
	end->offset = max_i64(file_seek(end->file, task, 0, SEEK_CUR), 0);
	return 0;
}

static int store_offset(struct task *task, const struct copy_end *end)
{
	if (!uaddr_is_null(end->address))
		return copy_to_user(task, end->address, &end->offset, sizeof end->offset);
	return (int)min_i64(file_seek(end->file, task, end->offset, SEEK_SET), 0);
}

static int check_copied_files(const struct file *from, const struct file *to)
{
	if (inode_is_folder(file_inode(from)) || inode_is_folder(file_inode(to)))
		return -EISDIR;
	if (!inode_is_regular(file_inode(from)) || !inode_is_regular(file_inode(to)))
		return -EINVAL;
	if (!file_is_readable(from) || !file_is_writable(to) || (to->flags & O_APPEND))
		return -EBADF;
	// Two grants may lie on one of the host's file systems.
	return file_inode(from)->attributes.device == file_inode(to)->attributes.device ? 0 : -EXDEV;
}

// Gives how many of `size` bytes there are to copy.
static long measure_copy(struct task *task, const struct copy_end *from, const struct copy_end *to,
			 uint64_t size)
{
	uint64_t end;
	if (add_overflows((uint64_t)from->offset, size, &end) ||
	    add_overflows((uint64_t)to->offset, size, &end))
		return -EOVERFLOW;
	if (from->offset < 0 || to->offset < 0)
		return -EINVAL;
	struct attributes source;
	int error = path_attributes(task, &from->file->path, &source);
	if (error)
		return error;
	off_t count = (off_t)min_size(size, max_i64(source.size - from->offset, 0));
	off_t distance = max_i64(from->offset - to->offset, to->offset - from->offset);
	if (file_inode(from->file) == file_inode(to->file) && distance < count)
		return -EINVAL;
	return to->offset == INT64_MAX ? -EFBIG : min_i64(count, IO_MAX_TRANSFER);
}

long sys_copy_file_range(struct task *task, const struct syscall_args *args)
{
	SCOPED_FILE struct file *source = fd_get(task, arg_int(args, 0));
	SCOPED_FILE struct file *target = fd_get(task, arg_int(args, 2));
	if (!source || !target)
		return -EBADF;
	struct copy_end from = {source, arg_address(args, 1), 0}, to = {target, arg_address(args, 3), 0};
	if (load_offset(task, &from) || load_offset(task, &to))
		return -EFAULT;
	long result = arg_uint(args, 5) ? -EINVAL : check_copied_files(source, target);
	if (result == 0)
		result = measure_copy(task, &from, &to, arg_ulong(args, 4));
	if (result > 0)
		result = file_copy(task, source, &from.offset, target, &to.offset, result);
	if (result > 0 && (store_offset(task, &from) || store_offset(task, &to)))
		return -EFAULT;
	return result;
}
