// Copies between two address spaces: process_vm_readv and process_vm_writev.
#include "sentry/mm/memory.h"

#include <errno.h>

#include "sentry/mm/copy.h"
#include "sentry/mm/mm.h"
#include "sentry/task/task.h"

#define CHUNK_SIZE (64 * KIB)

// Moves one piece, and gives how many of its bytes arrived.
static size_t copy_piece(struct io *local, struct mm *mm, struct io_segment piece, bool writes)
{
	char chunk[CHUNK_SIZE];
	if (writes) {
		long got = io_get(local, chunk, piece.length);
		return got > 0 ? mm_write(mm, piece.base, chunk, (size_t)got) : 0;
	}
	long put = io_put(local, chunk, mm_read(mm, piece.base, chunk, piece.length));
	return put > 0 ? (size_t)put : 0;
}

static long copy_all(struct io *local, struct mm *mm, struct io *remote, bool writes)
{
	io_limit(remote, io_left(local));
	while (io_left(remote) > 0 && !task_is_killed(local->task)) {
		struct io_segment piece = io_next_piece(remote, CHUNK_SIZE);
		size_t copied = copy_piece(local, mm, piece, writes);
		io_advance(remote, copied);
		if (copied < piece.length)
			return remote->done ? (long)remote->done : -EFAULT;
		if (copied == CHUNK_SIZE)
			fiber_yield();
	}
	return (long)remote->done;
}

long memory_copy_remote(struct task *task, const struct remote_copy *request)
{
	SCOPED_IO struct io local = {0};
	SCOPED_IO struct io remote = {0};
	int error = io_from_user_vector(&local, task, request->local_vector, request->local_count);
	if (error || io_left(&local) == 0)
		return error;
	error = io_read_vector(&remote, task, request->remote_vector, request->remote_count);
	if (error || io_left(&remote) == 0)
		return error;

	struct task *target = task_find(request->pid);
	if (!target || !target->mm)
		return -ESRCH;
	if (!task_may_inspect(task, target))
		return -EPERM;
	SCOPED_MM struct mm *mm = mm_get(target->mm);
	return copy_all(&local, mm, &remote, request->writes);
}
