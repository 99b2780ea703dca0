// What this host offers a sandbox, found by trying it.
#pragma once

#include "policy/settings.h"

enum health {
	HEALTH_OK,
	HEALTH_MISSING, // sandboxes run without it
	HEALTH_FAILED,  // none can run
};

struct finding {
	const char *name;
	enum health health;
	char detail[512];
	const char *cost; // of doing without; NULL if all is well
	const char *fix;  // may be NULL
};

#define FINDING_COUNT 10

void doctor_examine(const struct caller *caller, struct finding findings[FINDING_COUNT]);
