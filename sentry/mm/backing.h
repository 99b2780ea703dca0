// What lies behind an area that is not private, anonymous memory: a file, anonymous shared memory or a System
// V segment. Areas that were split from or copied off one another share a backing.
#pragma once

#include "base/ref.h"

struct file;
struct pager;

struct backing {
	struct ref ref;
	struct file *file; // owned; may be NULL
	int host_fd;       // borrowed, unless `owns_memory`
	bool owns_memory;
	bool has_moved;       // `host_fd` is not the first that it had (moved.h)
	struct pager *pager;  // owned; NULL if the host pages `host_fd` by itself
	const void *identity; // equal for mappings of the same bytes
	int forbidden;        // PROT_* bits that mprotect may not add
	const char *name;     // shown when there is no file
	uint64_t inode;
	// For an owner that counts its areas: called as each comes (1) and goes (-1).
	void (*count_area)(void *owner, int change);
	void *owner;
};

// Applies mmap's rules for a file. Gives NULL where that yields private, anonymous memory, as /dev/zero does.
// Sleeps.
MUST_CHECK int backing_from_file(struct file *file, int protection, bool shared, struct backing **out);
// Anonymous shared memory; NULL on failure.
MUST_CHECK struct backing *backing_create_anonymous(void);
// Gives that its pages, in a memory file: there the supervisor can count those that nobody maps. 0 or
// -ENOMEM.
MUST_CHECK int backing_add_memory(struct backing *backing, uint64_t size);

// Both take NULL. Putting may sleep.
struct backing *backing_get(struct backing *backing);
void backing_put(struct backing *backing);

static inline void backing_release(struct backing **backing)
{
	backing_put(*backing);
}
#define SCOPED_BACKING __attribute__((cleanup(backing_release)))
