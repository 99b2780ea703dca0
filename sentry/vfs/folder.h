// Open folders. The first read takes a snapshot of the names, and a position is an index into it, so every
// name that stays is seen exactly once whatever else changes.
#pragma once

#include "sentry/vfs/file.h"

// Of `mode`, only the type counts; 0 if unknown. A failure sticks, and the VFS reports it.
void listing_add(struct listing *listing, struct name name, uint64_t number, mode_t mode);

// ---- For the VFS and its syscalls.

struct folder_entry {
	struct name name;
	uint64_t number;
	unsigned char type; // DT_*
	off_t next;
};

MUST_CHECK int folder_open(int flags, struct file **out);
// Offers entries from the file's position on, until `take` declines one or they run out. Gives 1 in the
// first case and 0 in the second, or a negative errno.
MUST_CHECK int folder_read(struct file *file, struct task *task,
			   bool (*take)(void *context, const struct folder_entry *entry), void *context);
