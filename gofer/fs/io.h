// Everything that is done to an open host file. The Sentry performs these itself on a descriptor that it was
// handed, and otherwise sends them to the gofer, which performs them for it. None waits for a lock.
#pragma once

#include <sys/stat.h>

#include "gofer/fs/protocol.h"

enum fs_io_kind {
	FS_IO_READ,      // `length` bytes at `offset`; gives the count
	FS_IO_WRITE,     // the same
	FS_IO_APPEND,    // the same, at the end of the file, where it leaves `offset`
	FS_IO_TRUNCATE,  // to `length`
	FS_IO_ALLOCATE,  // `mode` is fallocate's
	FS_IO_SYNC,      // only the data if `mode` is not 0
	FS_IO_SEEK,      // `mode` is SEEK_DATA or SEEK_HOLE; moves `offset`
	FS_IO_FLOCK,     // `mode` is LOCK_SH, LOCK_EX or LOCK_UN
	FS_IO_LOCK,      // an OFD lock; `mode` is F_RDLCK, F_WRLCK or F_UNLCK, and length 0 has no end
	FS_IO_TEST_LOCK, // the same; leaves the lock that is in the way, or F_UNLCK
	FS_IO_LOOK,      // nothing: for the state that a reply tells
};

struct fs_io {
	uint32_t kind;
	int32_t mode;
	int64_t offset, length;
};

// How many bytes of `data` the operation takes, and how many it may give.
size_t fs_io_input_size(const struct fs_io *io);
size_t fs_io_output_size(const struct fs_io *io);

// Whether it changes the file's bytes or size.
bool fs_io_is_change(const struct fs_io *io);

// Gives a count, 0 or a negative errno.
long fs_io_perform(int fd, struct fs_io *io, void *data);

// With fstat alone, which the Sentry may call, so without the time of birth.
MUST_CHECK int fs_attributes_of(int fd, struct fs_attributes *out);
