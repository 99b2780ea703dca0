// Git's index, which every `git status` on the host may rewrite. Only sr-changes loads what this needs.
#pragma once

#include "run/changes/change_set.h"

// Clears the conflict of an index that holds no work of the host's: it equals HEAD, and HEAD has not moved.
void git_index_excuse(struct change_set *set);
