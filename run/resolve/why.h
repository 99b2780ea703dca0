// `policy why`: says in one line which rule decides, with the functions that the gofers decide by.
#pragma once

#include "policy/policy.h"
#include "policy/settings.h"

struct question {
	const struct settings *settings;
	const struct caller *caller;
	const struct policy *policy;
	const char *target;
};

// Each gives 1 if allowed, 0 if not, or a negative errno for a malformed target.
// The target is a path as the workload sees it, and need not exist.
MUST_CHECK int why_path(const struct question *question, bool write, struct buffer *out,
			struct failure *failure);
// The target is HOST[:PORT] or a URL. No name is looked up.
MUST_CHECK int why_connect(const struct question *question, struct buffer *out, struct failure *failure);
