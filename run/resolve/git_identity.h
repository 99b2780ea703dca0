// The made-up ~/.gitconfig: a few named keys of the caller's git settings, and nothing else of them.
#pragma once

#include "run/resolve/defaults.h"

// Does nothing where a grant shows a file of that name. 0 or -ENOMEM.
MUST_CHECK int git_identity_add(const struct strings *keys, const struct caller *caller,
				const struct account *account, struct policy *policy);
