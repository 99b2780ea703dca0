// Runs a function in a child process that may confine itself or crash, and gives what came of it.
#pragma once

#include "platform/lockdown/filter.h"

struct outcome {
	int status; // what the child's function returned, or CRASH_EXIT_STATUS
	char report[16384];
};

struct outcome in_child(int (*function)(const void *), const void *argument);
// That the child crashed, and that its report holds the text.
void assert_reported(const struct outcome *outcome, const char *text);
// For the child.
void enter_filter(const struct filter *filter);
