// Host calls in this project's terms: negative errno results, and descriptors released by scope.
#pragma once

#include "base/buffer.h"

// Turns libc's -1 into the negative errno: `long got = host_result(read(fd, data, size))`. It is out of line
// because a fiber can change threads, and the compiler would otherwise keep one thread's address of errno.
long host_result(long result);
// The negative errno, after a call that fails in another way, such as mmap.
int host_error(void);

// Closes *fd unless it is negative, and sets it to -1.
void host_close(int *fd);
#define SCOPED_FD __attribute__((cleanup(host_close)))

// Moves a descriptor out of a scoped variable.
static inline int take_fd(int *fd)
{
	int taken = *fd;
	*fd = -1;
	return taken;
}

// On a blocking descriptor. Each gives 0 or a negative errno; an early end of file is -EPIPE.
MUST_CHECK int host_read_all(int fd, void *data, size_t size);
MUST_CHECK int host_write_all(int fd, const void *data, size_t size);
// Adds all of a regular file, from its start.
MUST_CHECK int host_read_whole(int fd, struct buffer *out);

// Leaves the process with only these: given[n] becomes its descriptor n, and -1 leaves that one closed. It
// writes to `given`. Gives 0 or a negative errno.
MUST_CHECK int host_keep_descriptors(int *given, int count);

// Makes a memory file of this size and maps it, shared. Gives its descriptor.
MUST_CHECK int host_share_memory(const char *name, size_t size, void **out);
