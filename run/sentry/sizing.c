#include "run/sentry/sizing.h"

#include <fcntl.h>

#include "base/alloc.h"
#include "run/limits/host_size.h"
#include "run/limits/kernel_text.h"
#include "sentry/account/quota.h"
#include "sentry/fs/gofer/cache/cache.h"
#include "sentry/fs/tmp/tmpfs.h"
#include "sentry/mm/late.h"

// What the Sentry's own tables and queues may hold.
#define KERNEL_HEAP_BYTES GIB

static unsigned core_count(uint64_t share)
{
	return (unsigned)min_size(host_core_count(), share / ONE_CORE + (share % ONE_CORE != 0));
}

void sizing_apply(const struct limits *limits, bool is_in_vm, struct rlimit *inherited,
		  struct init_options *init)
{
	quota_start(limits);
	uint64_t host_memory = host_memory_bytes(), tasks = limits->value[LIMIT_PROCESSES];
	init->memory_bytes = min_size(host_memory, limits->value[LIMIT_MEMORY]);
	cache_set_memory(init->memory_bytes);
	init->cpu_count = core_count(limits->value[LIMIT_CPUS]);
	struct kernel_text areas;
	if (kernel_text_read(AT_FDCWD, "/proc/sys/vm/max_map_count", &areas))
		late_change_learn_limit(kernel_text_number(&areas, ""));
	// Init is a task too.
	init->task_limit = tasks == UNLIMITED ? SIZE_MAX : tasks + 1;

	struct rlimit *files = &inherited[RLIMIT_NOFILE];
	if (limits->is_given[LIMIT_OPEN_FILES] && limits->value[LIMIT_OPEN_FILES] != UNLIMITED)
		files->rlim_cur = files->rlim_max = limits->value[LIMIT_OPEN_FILES];
	init->open_file_limit = limits->value[LIMIT_OPEN_FILES];
	init->limits = inherited;

	// Scratch folders get at most half of the host's memory, as a tmpfs does on Linux. Their small files
	// lie on the heap. A virtual machine is the sandbox's alone, and only as large as its limit.
	uint64_t scratch = is_in_vm ? host_memory : host_memory / 2;
	tmpfs_set_capacity(scratch);
	mem_set_cap(scratch + KERNEL_HEAP_BYTES);
}
