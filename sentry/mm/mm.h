// An address space as the Sentry sees it: a map of areas that mirrors the host's. The Sentry picks every
// address and the host serves the page faults. The map may be read by anyone who does not sleep meanwhile.
#pragma once

#include "base/ref.h"
#include "platform/fiber.h"
#include "sentry/mm/user.h"

struct area;
struct context;
struct file;
struct space;

// As vm.max_map_count.
#define MM_MAX_AREAS 65530
// As vm.mmap_min_addr.
#define MM_MIN_ADDRESS 0x10000UL
#define MM_AUXV_WORDS 56

// Where the loader put things, for /proc and prctl.
struct mm_image {
	uint64_t code_start, code_end, data_start, data_end;
	uint64_t heap_start, heap_end; // heap_end is the program break
	uint64_t stack_start;          // the first stack pointer
	uint64_t arguments_start, arguments_end, environment_start, environment_end;
	uint64_t auxv[MM_AUXV_WORDS]; // pairs, up to and including AT_NULL
	size_t auxv_words;
	struct file *executable; // owned
};

// In bytes.
struct mm_totals {
	uint64_t mapped, peak_mapped, data, stack, code, locked;
};

struct address_range {
	uint64_t start, end;
};

struct mm {
	struct ref ref;
	struct space *space;
	struct fiber_mutex lock; // held while the host's map and this one may differ
	struct list areas;
	struct area *root;
	struct area *last_found;
	size_t area_count;
	uint64_t search_top;       // addresses are picked downward from here
	unsigned future_flags;     // the area flags that mlockall gives to new mappings
	struct address_range kept; // above the break: free here, but still mapped on the host
	uint64_t heap_shrinks;
	// Of the latest mapping of a file, while nothing in it can have been writable.
	struct address_range unwritten;
	struct mm_image image;
	struct mm_totals totals;
	struct list aio_contexts;
};

// Empty, and without a space yet; NULL on failure.
MUST_CHECK struct mm *mm_create(void);
// For CLONE_VM, and for holding another task's memory across a sleep.
struct mm *mm_get(struct mm *mm);
// Takes NULL. May sleep.
void mm_put(struct mm *mm);

static inline void mm_release(struct mm **mm)
{
	mm_put(*mm);
}
#define SCOPED_MM __attribute__((cleanup(mm_release)))

// Makes the memory and the context of a new task from the calling one's: shared, or else copied. Sleeps.
MUST_CHECK int mm_clone(struct task *parent, bool share, struct mm **mm, struct context **context);

// Each gives how many bytes it copied before a fault. They honour page protection and never sleep.
size_t mm_read(struct mm *mm, struct uaddr from, void *data, size_t size);
size_t mm_write(struct mm *mm, struct uaddr to, const void *data, size_t size);

// One line of /proc/PID/maps.
struct mm_region {
	uint64_t start, end, offset;
	int protection; // PROT_* bits
	bool shared, locked, grows_down, droppable;
	struct file *file; // borrowed; NULL for memory that no file backs
	const char *name;  // without a file: "[heap]", "[stack]", "[vdso]", "/dev/zero (deleted)" or ""
	uint64_t inode;    // without a file: tells shared memory apart, else 0
};

// The first region that ends above `address`; false if there is none. To list all, go on from `out->end`.
bool mm_next_region(struct mm *mm, uint64_t address, struct mm_region *out);

// Offered every SIGSEGV of a task first, and the address of a signal frame that cannot be written. True if a
// stack has grown over `address`, so that trying again is worthwhile. Sleeps.
bool mm_handle_fault(struct task *task, uint64_t address);
