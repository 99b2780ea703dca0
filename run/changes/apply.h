// Lands changes on the host. Every step leaves each file whole, either as it was or as it will be, and the
// change folder keeps all that has not landed. So an apply that is cut short is finished by the next, which
// compares with the host again and finds less to do. That holds for a power cut too: the change folder is on
// the disk before the host changes, a file before it gets its name, and the host before the folder forgets.
#pragma once

#include "run/changes/change_set.h"

// Lands the selected changes, none of which may be a conflict. The set then holds what is left. With
// `lands_harmless_parts`, a git config that waits lands as far as it runs nothing.
MUST_CHECK int apply_selected(struct change_set *set, bool lands_harmless_parts, struct failure *failure);
// Removes the half-made files that an apply cut short may have left on the host.
void apply_clean_up(const struct change_set *set);
