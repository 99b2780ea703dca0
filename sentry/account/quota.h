// The limits that the Sentry counts itself, for the whole sandbox: disk, I/O rate and output. Until
// quota_start there are none.
#pragma once

#include "policy/limits.h"
#include "sentry/mm/io.h"

void quota_start(const struct limits *limits);
uint64_t quota_limit(enum limit limit);
// Whether the policy sets it to a number, rather than leave it at its default or lift it.
bool quota_is_chosen(enum limit limit);
// Tells the supervisor, the first time, that something was refused for this limit.
void quota_report(enum limit limit);

enum disk_use {
	DISK_SCRATCH,
	DISK_HOST, // staged and written folders
	DISK_USE_COUNT,
};

// How many more bytes may be added.
uint64_t quota_disk_room(void);
// A negative change gives room back, though never more than that use has taken.
void quota_disk_change(enum disk_use use, int64_t bytes);
// Gives -ENOSPC, to be returned.
int quota_disk_refuse(void);

// Moves as much of `io` as it can, like a read or a write, and gives the count or a negative errno.
typedef long io_mover(void *context, struct io *io);

// Calls `move` for piece after piece, at the I/O rate. Sleeps, interruptibly.
MUST_CHECK long quota_pace(struct io *io, io_mover *move, void *context);
// For a write to the caller's stdout or stderr. What fits is written; at the first byte too many, the run
// ends.
MUST_CHECK long quota_output(struct io *io, io_mover *move, void *context);
// Before a hole is left in a file that is the caller's stdout or stderr. If it is too long, the run ends.
void quota_output_hole(uint64_t size);
