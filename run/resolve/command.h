// Looks for the command before the launch, inside and outside, to tell the user where the two differ.
#pragma once

#include "base/buffer.h"
#include "policy/policy.h"
#include "policy/settings.h"

struct command_check {
	bool is_visible;      // the sandbox has a file by that name
	struct buffer remark; // what differs and the grant that mends it; empty if nothing does
};

void command_check(const char *name, const struct settings *settings, const struct caller *caller,
		   const struct policy *policy, struct command_check *out);
