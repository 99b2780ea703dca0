// Gives the file policy its denied and protected paths, under the names that they really have on the host.
#pragma once

#include "policy/policy.h"
#include "policy/settings.h"

// Needs the grants. 0 or -ENOMEM.
MUST_CHECK int file_rules_resolve(const struct settings *settings, const struct caller *caller,
				  struct file_policy *files);
// Protects a file or folder of this run, and the symlinks that lead to it, where a grant could change them.
MUST_CHECK int file_rules_add_own(struct file_policy *files, const char *path);
