// A batch's progress bar, on stderr if that is a terminal.
#pragma once

#include "base/clock.h"

struct progress {
	bool is_wanted;
	int64_t total; // negative if it is not known
	uint64_t skipped, ended, failed;

	nanos started, drawn_at;
	uint64_t drawn_count;
	bool is_drawn;
};

// Redraws it if that is due. Gives the milliseconds until it should be called again, or -1.
int progress_update(struct progress *progress);
// Call it before anything else is written to the terminal.
void progress_erase(struct progress *progress);
// Leaves its last state on a line of its own.
void progress_finish(struct progress *progress);
