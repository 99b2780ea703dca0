// What happened in each git folder, in a few words: how many of its files changed, and which refs moved.
#pragma once

#include <jansson.h>

#include "run/changes/change_set.h"

// Whether the change is told only in the summary.
static inline bool is_summed_up(const struct change *change)
{
	return change->git_folder_length && !change->is_protected && !change->is_conflict;
}

// A list of {"grant", "folder", "files", "refs": [{"name", "old", "new"}]}, with every text escaped. NULL if
// there is no memory.
json_t *git_summary(const struct change_set *set);
