// Turns a grant's tree of entries, in which a moved folder is one entry, into changes of single paths. They
// are not yet sorted or judged.
#pragma once

#include "run/changes/change_set.h"

MUST_CHECK int flatten_grant(struct change_set *set, const struct replayed_grant *grant,
			     struct failure *failure);
