// Which changes land only when they are named. The journal is not asked: the names are judged again, by the
// built-in rules, by git's, and by those that the run added.
#pragma once

#include "run/changes/change_set.h"

// An empty list that looks at the whole host.
struct guards protection_guards(const struct file_policy *policy);

// Each gives 0 or a negative errno.
MUST_CHECK int protection_save(int folder, const struct file_policy *files);
MUST_CHECK int protection_load(struct change_set *set);
// Finds what leads elsewhere in the grants. A folder in which the next run must find that too stays open.
MUST_CHECK int protection_survey(struct change_set *set);
// After that, sets is_protected and git_folder_length in every change. They must be sorted.
MUST_CHECK int protection_judge(struct change_set *set);
// Whether naming this host path names the protected changes in it too.
bool protection_covers(const struct change_set *set, const char *path);
