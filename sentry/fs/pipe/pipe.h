// Pipes and FIFOs: a queue of bytes with a capacity, which lives while any end is open.
#pragma once

#include "base/byte_queue.h"
#include "sentry/vfs/file.h"

#define PIPE_DEFAULT_CAPACITY (64 * KIB)
// As fs.pipe-max-size. It binds the workload's root too.
#define PIPE_MAX_CAPACITY MIB

struct pipe {
	struct byte_queue bytes;
	struct byte_queue packets; // of struct packet: the bounds of what was written with O_DIRECT
	uint64_t consumed;         // how many bytes have left it
	size_t capacity;
	bool lent; // a splice is writing the front somewhere, and no other reader may take it
	unsigned readers, writers;
	uint64_t reader_arrivals, writer_arrivals;
	struct wait_queue queue;
};

// pipe2(2), without the descriptors. Of `flags`, O_NONBLOCK and O_DIRECT count.
MUST_CHECK int pipe_create(struct task *task, int flags, struct file **read_end, struct file **write_end);

// ---- For splicing.

// NULL if the file is no end of a pipe.
struct pipe *pipe_of(struct file *file);
// How many bytes a reader may take now: 0 at the end, else -EAGAIN if none.
long pipe_readable(const struct pipe *pipe);
// How many bytes fit now, or -EAGAIN if none. With no reader, it raises SIGPIPE and gives -EPIPE.
long pipe_writable(const struct pipe *pipe, struct task *task);
// Adds bytes that pipe_writable allowed, even if others have taken the room since. 0 or -ENOMEM.
MUST_CHECK int pipe_append(struct pipe *pipe, const void *data, size_t size);
void pipe_consume(struct pipe *pipe, size_t size);
