// The channels on which the helpers' reports reach the supervisor, and the memory in which they count.
#pragma once

#include "gofer/wire/report.h"
#include "run/helper/helper.h"

struct inbox {
	int events; // an epoll descriptor, to which the channels are added
	struct inbox_channel {
		bool is_open;
		int fd;
		struct report_page *page;
	} channels[HELPER_COUNT];
	struct actor actor;
	char message[REPORT_MAX_SIZE];
};

// Takes over `events`. NULL if there is no memory.
MUST_CHECK struct inbox *inbox_create(int events);
// Gives the helper's end, for HELPER_REPORT_FD, or a negative errno.
MUST_CHECK int inbox_connect(struct inbox *inbox, enum helper helper, struct report_wishes wishes);
// The oldest report that has come, if any. Never waits. The report lasts until the next call. One that is
// malformed, or that its sender has no business making, has the kind REPORT_KIND_COUNT.
bool inbox_take(struct inbox *inbox, enum helper *sender, struct report *out);
// Takes NULL.
uint64_t inbox_tally(const struct inbox *inbox, enum helper helper, enum tally tally);
// Asks the Sentry for a REPORT_ACTIVE when the workload next does anything.
void inbox_await_activity(struct inbox *inbox);
// Takes NULL.
void inbox_free(struct inbox *inbox);

// The helper's side. Call it with one thread, before the lockdown.
MUST_CHECK int inbox_join(int channel);
