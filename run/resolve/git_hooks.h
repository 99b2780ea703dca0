// What git would run in a grant on the word of settings that lie outside it, where the file gofer cannot read
// them: yours, the system's, and those of a repository that is not granted.
#pragma once

#include "policy/settings.h"

// Adds to own_files and hook_names. `failure` is not set for -ENOMEM.
MUST_CHECK int git_hooks_protect(const struct caller *caller, struct file_policy *files,
				 struct failure *failure);
