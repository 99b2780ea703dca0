#include "gofer/fs/io.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/host.h"

size_t fs_io_input_size(const struct fs_io *io)
{
	return io->kind == FS_IO_WRITE || io->kind == FS_IO_APPEND ? (size_t)io->length : 0;
}

size_t fs_io_output_size(const struct fs_io *io)
{
	return io->kind == FS_IO_READ ? (size_t)io->length : 0;
}

bool fs_io_is_change(const struct fs_io *io)
{
	return io->kind == FS_IO_WRITE || io->kind == FS_IO_APPEND || io->kind == FS_IO_TRUNCATE ||
	       io->kind == FS_IO_ALLOCATE;
}

static long seek(int fd, struct fs_io *io, int whence)
{
	long position = host_result(lseek(fd, io->offset, whence));
	if (position < 0)
		return position;
	io->offset = position;
	return 0;
}

static long append(int fd, struct fs_io *io, void *data)
{
	struct iovec part = {data, (size_t)io->length};
	long written = host_result(pwritev2(fd, &part, 1, -1, RWF_APPEND));
	if (written < 0)
		return written;
	io->offset = 0;
	long error = seek(fd, io, SEEK_CUR);
	return error ? error : written;
}

static long lock_range(int fd, int command, struct fs_io *io)
{
	struct flock range = {.l_type = (short)io->mode, .l_start = io->offset, .l_len = io->length};
	long error = host_result(fcntl(fd, command, &range));
	if (!error)
		*io = (struct fs_io){io->kind, range.l_type, range.l_start, range.l_len};
	return error;
}

long fs_io_perform(int fd, struct fs_io *io, void *data)
{
	if (io->offset < 0 || io->length < 0)
		return -EINVAL;
	switch (io->kind) {
	case FS_IO_READ:
		return host_result(pread(fd, data, (size_t)io->length, io->offset));
	case FS_IO_WRITE:
		return host_result(pwrite(fd, data, (size_t)io->length, io->offset));
	case FS_IO_APPEND:
		return append(fd, io, data);
	case FS_IO_TRUNCATE:
		return host_result(ftruncate(fd, io->length));
	case FS_IO_ALLOCATE:
		return host_result(fallocate(fd, io->mode, io->offset, io->length));
	case FS_IO_SYNC:
		return host_result(io->mode ? fdatasync(fd) : fsync(fd));
	case FS_IO_SEEK:
		return io->mode == SEEK_DATA || io->mode == SEEK_HOLE ? seek(fd, io, io->mode) : -EINVAL;
	case FS_IO_FLOCK:
		if (io->mode != LOCK_SH && io->mode != LOCK_EX && io->mode != LOCK_UN)
			return -EINVAL;
		return host_result(flock(fd, io->mode | LOCK_NB));
	case FS_IO_LOCK:
		return lock_range(fd, F_OFD_SETLK, io);
	case FS_IO_TEST_LOCK:
		return lock_range(fd, F_OFD_GETLK, io);
	case FS_IO_LOOK:
		return 0;
	default:
		return -EINVAL;
	}
}

int fs_attributes_of(int fd, struct fs_attributes *out)
{
	// glibc's fstat may call newfstatat, which also takes a path.
	struct stat status = {0};
	int error = (int)host_result(syscall(SYS_fstat, fd, &status));
	if (error)
		return error;
	*out = (struct fs_attributes){
		.device = status.st_dev,
		.inode = status.st_ino,
		.size = (uint64_t)status.st_size,
		.blocks = (uint64_t)status.st_blocks,
		.mode = status.st_mode,
		.links = (uint32_t)status.st_nlink,
		.uid = status.st_uid,
		.gid = status.st_gid,
		.block_size = (uint32_t)status.st_blksize,
		.special_device = (uint32_t)status.st_rdev,
		.accessed = fs_time_from_timespec(status.st_atim),
		.modified = fs_time_from_timespec(status.st_mtim),
		.changed = fs_time_from_timespec(status.st_ctim),
	};
	return 0;
}
