// The memory side of a read or a write: a position in the workload's buffers, or in one of the Sentry's own,
// so that a file need not know which. Copies advance it and never sleep.
#pragma once

#include "sentry/mm/user.h"

// The most that one call moves, as on Linux.
#define IO_MAX_TRANSFER 0x7ffff000UL

struct io_segment {
	struct uaddr base;
	uint64_t length;
};

struct io {
	struct task *task; // who is calling; set for the Sentry's own buffers too
	size_t total, done;
	char *local;                 // the Sentry's buffer, or NULL
	struct io_segment single;    // used when `segments` is NULL
	struct io_segment *segments; // owned
	size_t count, index, offset;
	bool is_watched; // other threads may look at the buffers before the call returns
};

// -EFAULT for a range that leaves the user half, as Linux checks before it starts.
MUST_CHECK int io_from_user(struct io *io, struct task *task, struct uaddr base, size_t size);
// Reads and checks an array of iovecs. Release it with SCOPED_IO.
MUST_CHECK int io_from_user_vector(struct io *io, struct task *task, struct uaddr vector, size_t count);
struct io io_from_local(struct task *task, void *data, size_t size);
void io_release(struct io *io);
#define SCOPED_IO __attribute__((cleanup(io_release)))

static inline size_t io_left(const struct io *io)
{
	return io->total - io->done;
}

// Each moves up to `size` bytes and gives the count. That is short at the end of the buffers or at a fault,
// and -EFAULT if a fault let nothing through.
MUST_CHECK long io_put(struct io *io, const void *data, size_t size); // for a read: into the buffers
MUST_CHECK long io_get(struct io *io, void *data, size_t size);       // for a write: out of them
// Takes back the last `size` bytes, for a write that the host cut short.
void io_rewind(struct io *io, size_t size);
// Shortens what is left to at most `size`.
void io_limit(struct io *io, size_t size);
