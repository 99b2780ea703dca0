// What is kept and told of one run while it goes on: the helpers' reports become the audit log, the list of
// denials and the lines on stderr. Helpers are asked only for what somebody will read.
#pragma once

#include "policy/policy.h"
#include "policy/settings.h"
#include "run/helper/inbox.h"
#include "run/record/audit.h"

#define RECORD_MAX_UNSUPPORTED 64

// Zeroed, nothing has happened. Do not move it.
struct record {
	struct denials denials;
	struct unsupported_call {
		char name[32];
		uint64_t count;
	} unsupported[RECORD_MAX_UNSUPPORTED];
	size_t unsupported_count;
	bool limits_met[LIMIT_COUNT];
	struct failure helper_failure; // the first error that a helper logged
	struct audit audit;
	struct inbox *inbox; // NULL until it is open

	// Private.
	const struct settings *settings;
	const struct policy *policy;
	struct report_wishes wishes;
	struct outlet live;
	size_t live_misses;
};

// What the reports ask of whoever supervises.
struct record_news {
	bool is_active;      // the workload has done something since inbox_await_activity
	enum limit exceeded; // the Sentry waits to be ended for it; LIMIT_COUNT if not
	bool is_denied;      // the same under on_deny
	bool has_more;       // reports are still waiting
};

// `settings` and `policy` must outlive it, and may be filled in later.
MUST_CHECK int record_open(struct record *record, const struct settings *settings,
			   const struct policy *policy, bool for_result, struct failure *failure);
// Gives a helper's HELPER_REPORT_FD, or a negative errno.
MUST_CHECK int record_connect(struct record *record, enum helper helper);
// Readable when record_poll has something to do.
int record_descriptor(const struct record *record);
// Never waits, and handles only a bounded number of reports.
struct record_news record_poll(struct record *record);
void record_limit(struct record *record, enum limit limit, const struct actor *actor);

// Adds a line for each of the first few denials that have happened since `denials.added` had that value.
void record_describe_since(const struct record *record, uint64_t added, struct buffer *out);
// Ends the lines on stderr, with the denials if those are to be shown at the end.
void record_conclude(struct record *record, bool has_failed);
void record_free(struct record *record);
