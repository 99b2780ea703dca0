// The language of our seccomp filters. A file NAME_rules.c lists what a process may ask of the host:
//
//	FILTER_RULES(
//		ALLOW(fsync),
//		ALLOW_IF(fcntl, ARG_IS(1, F_GETFL)),
//		REFUSE(clone3, ENOSYS),
//	);
//
// The build compiles it with libseccomp into `const struct filter NAME_filter`, for filter_install, so no
// process spends its start-up on that. Every filter also has the rules of common.def. Several rules for one
// call are alternatives. Any other call ends the process with a message that names it.
#pragma once

#include <errno.h>
#include <sched.h>
#include <sys/syscall.h>

#include "base/macros.h"

#define FILTER_MAX_CONDITIONS 4

// Holds if (argument & mask) == value. An empty mask marks an unused slot.
struct filter_condition {
	unsigned argument;
	uint64_t mask, value;
};

struct filter_rule {
	const char *name;
	int number;
	int error; // 0 lets the call through
	struct filter_condition conditions[FILTER_MAX_CONDITIONS];
};

// clang-format off
// An int: the host ignores its upper half, so the filter must too.
#define ARG_IS(index, value) {index, UINT32_MAX, (uint32_t)(value)}
#define ARG_IS_NULL(index) {index, UINT64_MAX, 0}
#define ARG_MASKED(index, mask, value) {index, (uint32_t)(mask), (uint32_t)(value)}
#define ARG_HAS(index, bits) ARG_MASKED(index, bits, bits)
#define ARG_LACKS(index, bits) ARG_MASKED(index, bits, 0)
#define ARG_WITHIN(index, bits) ARG_MASKED(index, ~(bits), 0)

#define ALLOW(call) {.name = #call, .number = SYS_##call}
// Every condition must hold, and each must be on another argument.
#define ALLOW_IF(call, ...) {.name = #call, .number = SYS_##call, .conditions = {__VA_ARGS__}}
// For calls that a library tries and can do without.
#define REFUSE(call, errno_value) {.name = #call, .number = SYS_##call, .error = (errno_value)}

// Starting threads as glibc does, and choosing their CPUs.
#define ALLOW_THREADS \
	ALLOW_IF(clone, ARG_IS(0, CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM | \
				  CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID)), \
	ALLOW_IF(sched_setaffinity, ARG_IS(0, 0))
// clang-format on

extern const struct filter_rule filter_rules[];
extern const size_t filter_rule_count;

#define FILTER_RULES(...) \
	const struct filter_rule filter_rules[] = {__VA_ARGS__}; \
	const size_t filter_rule_count = ARRAY_SIZE(filter_rules)
