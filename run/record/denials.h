// The refusals of one run, each distinct one once, with a count. The list is bounded. Its texts are raw, and
// chosen by the workload: escape them before showing them.
#pragma once

#include "base/hash.h"
#include "gofer/wire/report.h"

struct denial {
	struct list_node link;
	struct hash_node node;
	const char *op;     // "read", "write", "resolve", "connect" or "request"
	const char *target; // a host path, a name, or HOST:PORT
	const char *rule;
	const char *fix;    // such as "--read /opt/data", unquoted; empty if no flag would help
	struct actor actor; // the first to meet it
	uint64_t count;
	uint64_t latest; // `added` when it last happened
	bool is_miss;    // the path is not granted, so the workload saw ENOENT; it may have been a mere probe
};

// Zero it first, and do not move it.
struct denials {
	struct list refusals, misses; // of struct denial, each in the order in which they first happened
	uint64_t dropped;             // those for which there was no room
	uint64_t added;               // reports so far
	struct hash_table index;
	size_t refusal_bytes, miss_bytes;
};

// Counts a REPORT_DENY or REPORT_MISS, and gives its entry; NULL if it was dropped.
const struct denial *denials_add(struct denials *denials, const struct report *report, bool *is_first);
// The refusals, then the misses; the first if `after` is NULL.
const struct denial *denials_next(const struct denials *denials, const struct denial *after);
void denials_free(struct denials *denials);
