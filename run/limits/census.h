// What a sandbox uses, measured from outside it: every host process in the Sentry's group, and the gofers.
// Nothing here rests on the Sentry's word. Zero it, name the processes, and call census_update before
// measuring.
#pragma once

#include <sys/types.h>

#include "base/clock.h"
#include "base/hash.h"

struct member {
	struct hash_node node;
	pid_t pid;
	nanos cpu_time;
	bool is_stub;
	struct address_space *space; // NULL until memory is measured
	struct list_node space_link;
};

struct census {
	pid_t sentry;
	struct hash_table members;
	nanos cpu_time; // of all, past and present

	// Private.
	struct hash_table spaces;
	unsigned last_label;
	nanos departed_cpu_time;
	nanos scanned_at;
	pid_t probed_up_to, last_pid;
};

#define census_for_each(member, census) hash_for_each_safe(member, &(census)->members, struct member, node)

// The Sentry comes first. 0 or -ENOMEM.
MUST_CHECK int census_add_helper(struct census *census, pid_t pid);
// Finds who has come and gone, and brings `cpu_time` up to date.
void census_update(struct census *census);
// Whether one of those that it knows has used CPU since. Much cheaper.
bool census_has_run(const struct census *census);
// The bytes that the sandbox holds: private memory, each page once, its page tables, and memory files. A
// figure up to `cheap_below` may be too high, since shared pages take long to tell apart; one above `limit`
// may be too low.
uint64_t census_memory(struct census *census, uint64_t cheap_below, uint64_t limit);
void census_free(struct census *census);

clockid_t process_cpu_clock(pid_t pid);
// For census.c: the member has gone.
void address_space_leave(struct census *census, struct member *member);
