// The limits on a whole sandbox: their names, their defaults, and what a file or a flag may set them to.
#pragma once

#include "policy/quantity.h"

enum limit {
	LIMIT_TIMEOUT,  // nanoseconds
	LIMIT_CPU_TIME, // nanoseconds
	LIMIT_CPUS,     // thousandths of a core
	LIMIT_MEMORY,   // bytes
	LIMIT_PROCESSES,
	LIMIT_OPEN_FILES,
	LIMIT_DISK,    // bytes
	LIMIT_IO_RATE, // bytes a second
	LIMIT_OUTPUT,  // bytes
	LIMIT_COUNT,
};

#define ONE_CORE 1000

// Zeroed, none is given.
struct limits {
	uint64_t value[LIMIT_COUNT]; // or UNLIMITED
	bool is_given[LIMIT_COUNT];
};

// Its key in the section "limits", such as "cpu_time".
const char *limit_key(enum limit limit);
// Such as "--cpu-time".
const char *limit_flag(enum limit limit);
// As that flag would take it.
struct quantity_text limit_text(const struct limits *limits, enum limit limit);

// Only a file may give a size without a unit.
MUST_CHECK int limits_set(struct limits *limits, enum limit limit, const char *text, bool is_file,
			  struct failure *failure);
// Fills in those that were not given.
void limits_apply_defaults(struct limits *limits, uint64_t host_memory_bytes);

// The section "limits" of a policy file, as a new reference; NULL if there is no memory.
struct json_t *limits_to_json(const struct limits *limits);
