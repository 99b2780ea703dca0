// Git's own files among the changes, judged by the same rules as the file gofer's, but as the host would be
// after applying. Git is never run.
#pragma once

#include "run/changes/change_set.h"

// The length of the start of `path` that is a git folder, or a file named .git; 0 if there is none.
size_t git_folder_length(const struct change_set *set, const char *path);
// Whether git would run or obey a file of this type there.
bool git_file_has_role(const struct change_set *set, const char *path, mode_t type);
// Whether the change could make git run something or look elsewhere. It also clears a conflict that is only
// the trace of git_file_harmless_part.
bool git_file_judge(struct change_set *set, struct change *change);
// Of a protected config, what may land without being named. False if the host has that already.
bool git_file_harmless_part(struct change_set *set, const struct change *change, struct buffer *out);
