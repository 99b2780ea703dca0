// The part of a run's steps that holds it to its limits and gives account of it. For run.c.
#pragma once

#include "run/limits/watchdog.h"
#include "run/record/record.h"
#include "run/record/whole_file.h"

struct run;

// Zeroed at first.
struct oversight {
	struct record record;
	struct whole_file result_file, learned_file;
	struct watchdog *watchdog; // NULL unless the sandbox was launched
	struct consumption consumption;
	bool is_suspended, is_paced; // the two reasons for which the sandbox is frozen
};

// Opens the result and the audit log. First of all, since a refused launch has those too.
MUST_CHECK int oversight_open(struct run *run, struct failure *failure);
// Just before the sandbox starts.
MUST_CHECK int oversight_start(struct run *run, struct failure *failure);
// Just after.
MUST_CHECK int oversight_watch(struct run *run, struct failure *failure);
// May end the run.
void oversight_poll(struct run *run);
// Freezes the sandbox while the caller's job control has the run stopped. Its limits go on.
void oversight_suspend(struct run *run, bool is_suspended);
// Once the helpers are gone: takes their last reports, and adds up.
void oversight_stop(struct run *run);
// Writes the result and ends the log. `changes` is the folder that holds staged or held changes, or NULL.
void oversight_finish(struct run *run, const char *changes);
