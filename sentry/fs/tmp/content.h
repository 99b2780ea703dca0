// The bytes of a scratch file, on the heap or in a host memfd, counted in pages against one capacity for the
// whole sandbox. Nothing here sleeps.
#pragma once

#include <sys/types.h>

#include "sentry/mm/io.h"

// What the files of one scratch folder may hold together, and do.
struct content_budget {
	uint64_t size, used;
};

struct content {
	struct content_budget *budget;
	off_t size;
	off_t reserved_end; // pages may have been set aside up to here, past the end too
	int host_fd;        // -1 while it is on the heap
	// On the heap, the first `stored` bytes; the rest of the file is a hole.
	char *bytes;
	size_t stored, room;
	uint64_t charged;  // whole pages, in bytes
	bool is_disk;      // it lies in a scratch folder, so the disk limit counts it too
	bool counts_holes; // for the disk limit, since a mapping could fill them unseen
	uint64_t charged_to_disk;
};

#define CONTENT_EMPTY ((struct content){.host_fd = -1})

uint64_t content_capacity(void);
uint64_t content_budget_room(const struct content_budget *budget);

// Each moves one bounded chunk and gives its size. A read gives 0 at the end.
MUST_CHECK long content_read(struct content *content, struct io *io, off_t offset);
MUST_CHECK long content_write(struct content *content, struct io *io, off_t offset);

MUST_CHECK int content_resize(struct content *content, off_t size);
// Neither changes the size.
MUST_CHECK int content_reserve(struct content *content, off_t offset, off_t length);
MUST_CHECK int content_punch(struct content *content, off_t offset, off_t length);
// SEEK_DATA or SEEK_HOLE.
off_t content_seek(const struct content *content, off_t offset, int whence);

// Makes `host_fd` valid.
MUST_CHECK int content_move_to_host(struct content *content);
// Before a mapping that can store to it: 0 or -ENOSPC.
MUST_CHECK int content_expose(struct content *content);
// Frees the descriptor of a small file, if it can, and the room of its holes. Only for one that nothing maps.
void content_move_to_heap(struct content *content);
// Charges what was written through a mapping.
void content_recount(struct content *content);
void content_free(struct content *content);
