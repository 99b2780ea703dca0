// --learn: the run's own policy, with what the run was refused added. It is only ever written out, for the
// user to read. What looks sensitive is left out, and named in comments.
#pragma once

#include "policy/policy.h"
#include "policy/settings.h"
#include "run/record/denials.h"
#include "run/record/whole_file.h"

struct lesson {
	const struct settings *settings;
	const struct caller *caller;
	const struct policy *policy; // what the settings resolved to
	const struct denials *denials;
};

// Before the run, and after it. Each does nothing without --learn.
MUST_CHECK int learn_open(const struct settings *settings, struct whole_file *file, struct failure *failure);
MUST_CHECK int learn_write(const struct lesson *lesson, struct whole_file *file, struct failure *failure);
