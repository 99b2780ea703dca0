// A container's held changes end with it, so it is told which they were.
#pragma once

#include "policy/policy.h"

// Names them on stderr, by their paths inside. Call it once the gofer is gone.
void held_report(const struct policy *policy);
