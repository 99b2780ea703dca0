// The copies beneath sentry/mm/user.h and sentry/mm/io.h, for callers that can use part of a range.
#pragma once

#include "platform/x86_64.h"
#include "sentry/mm/io.h"

// Whether a range stays in the user half: what Linux checks before it tries a copy.
static inline bool user_range_is_valid(struct uaddr base, uint64_t size)
{
	return size <= GUEST_ADDRESS_END && base.value <= GUEST_ADDRESS_END - size;
}

// Each gives how many bytes it copied before a fault.
size_t copy_prefix_from_user(struct task *task, void *data, struct uaddr from, size_t size);
size_t copy_prefix_to_user(struct task *task, struct uaddr to, const void *data, size_t size);

// Like io_from_user_vector, but leaves bad addresses to be found by the copies.
MUST_CHECK int io_read_vector(struct io *io, struct task *task, struct uaddr vector, size_t count);
// The next contiguous run of at most `size` bytes of the workload's buffers. Some must be left.
struct io_segment io_next_piece(struct io *io, size_t size);
// Steps over `size` bytes of that run.
void io_advance(struct io *io, size_t size);
