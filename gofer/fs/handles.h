// The files that the gofer keeps open for the Sentry, under numbers that hold an index and a generation.
// Safe from any thread.
#pragma once

#include <pthread.h>

#include "base/macros.h"

#define MAX_HANDLES 65536
// Listings lie in memory. Once they take this much, no further one is kept.
#define MAX_LISTING_BYTES (256 * MIB)

struct root;

struct handle {
	int fd;
	const struct root *root;
	// Made with O_TMPFILE and not yet linked. No rule can concern such a file, so it alone may be changed
	// or linked without a name.
	bool unnamed;
	bool is_listing; // not a host file, but the rest of a folder's entries
};

struct handles {
	pthread_mutex_t lock;
	struct handle_slot *slots;
	uint32_t count, capacity;
	uint32_t first_free; // an index plus one, or 0
	uint64_t listing_bytes;
};

// Takes over the descriptor, on failure too. The number is never 0.
MUST_CHECK int handles_add(struct handles *handles, struct handle handle, uint64_t *number);
// The copy has a descriptor of its own, for the caller to close. -EBADF for an unknown number.
MUST_CHECK int handles_get(struct handles *handles, uint64_t number, struct handle *out);
// These ignore an unknown number.
void handles_mark_named(struct handles *handles, uint64_t number);
void handles_remove(struct handles *handles, uint64_t number);
void handles_free(struct handles *handles);
