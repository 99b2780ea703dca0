// The audit log: one JSON object a line. Where records had to be dropped, a "dropped" event says how many.
#pragma once

#include "run/record/outlet.h"
#include "run/record/wording.h"

// Zeroed, it is off.
struct audit {
	struct outlet outlet;
	uint64_t dropped_and_told;
	uint64_t *written; // a table of hashes of the files that have changed
	size_t written_count;
	uint64_t seed;
};

// Takes the reference to `fields`, which follow the four that every event has.
void audit_add(struct audit *audit, const char *event, const struct actor *actor, json_t *fields,
	       enum urgency urgency);
// Does nothing for a report that is no event.
void audit_add_report(struct audit *audit, const struct report *report, enum urgency urgency);
void audit_close(struct audit *audit);
