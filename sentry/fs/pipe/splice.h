// splice, tee, vmsplice and sendfile. They copy inside the Sentry, and so save the trips through the
// workload's memory. An offset may be NULL, for the file's own position, and else is advanced. Each gives a
// count.
#pragma once

#include "sentry/vfs/file.h"

struct transfer {
	struct task *task;
	struct file *from, *to;
	off_t *from_offset, *to_offset;
	size_t size;      // at most IO_MAX_TRANSFER
	bool nonblocking; // never wait for a pipe
};

MUST_CHECK long transfer_splice(const struct transfer *transfer);
MUST_CHECK long transfer_tee(const struct transfer *transfer);
MUST_CHECK long transfer_send(const struct transfer *transfer);
// Into the pipe if `file` is open for writing, else out of it.
MUST_CHECK long transfer_memory(struct file *file, struct io *io, bool nonblocking);
