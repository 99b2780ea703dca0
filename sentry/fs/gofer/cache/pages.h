// The mapped parts of a host file, in a memory file of the same size. Nobody tells us of stores through a
// mapping, so where there can be any, a second memory file keeps what the host is known to have, and the
// difference is what must be written back. Nothing here calls the gofer or sleeps.
#pragma once

#include "sentry/fs/gofer/cache/ranges.h"

struct pages {
	int view;     // what is mapped
	int original; // -1 until something is storable
	off_t size;
	// Both may reach past the end of the file, and the second lies within the first.
	struct ranges present, storable;
};

// NULL on failure.
MUST_CHECK struct pages *pages_create(void);
// Takes NULL.
void pages_free(struct pages *pages);
// The memory that they take.
size_t pages_cost(const struct pages *pages);

// The rest give 0 or -ENOMEM. `data` has the bytes of `range`, which lies within the file.

MUST_CHECK int pages_resize(struct pages *pages, off_t size);
MUST_CHECK int pages_read(const struct pages *pages, struct range range, void *data);
// The host has these bytes. What has been stored stays, unless the host has changed that very byte. `scratch`
// is as large as `data`.
MUST_CHECK int pages_merge(struct pages *pages, struct range range, const char *data, char *scratch);
// We have written these bytes to the host; where they are present, they replace what is there.
MUST_CHECK int pages_overwrite(struct pages *pages, struct range range, const char *data);

// For a present range. It copies `block` bytes at a time through `scratch`.
MUST_CHECK int pages_make_storable(struct pages *pages, struct range range, char *scratch, size_t block);
// What was stored and not written back stays in the view.
void pages_end_stores(struct pages *pages);
// For a storable range: what the host is known to have.
MUST_CHECK int pages_read_original(const struct pages *pages, struct range range, void *data);
MUST_CHECK int pages_set_original(struct pages *pages, struct range range, const void *data);

// Up to where, from `offset` on, both memory files are sure to hold only zeros.
off_t pages_skip_zeros(const struct pages *pages, off_t offset);
bool bytes_are_zero(const char *data, size_t size);
