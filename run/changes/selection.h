// Which changes an apply lands: all that are not protected, or those that the user names.
#pragma once

#include "run/changes/change_set.h"

// Sets is_selected. A name is a host path, or is relative to `folder`, which may be NULL, or else to a grant.
// `names` ends with NULL. One that names no change is refused.
MUST_CHECK int selection_make(struct change_set *set, char *const *names, const char *folder,
			      struct failure *failure);
