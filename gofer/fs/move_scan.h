// Judges what lies in a folder that is about to move, by the names that it has and would get.
#pragma once

#include "gofer/fs/rules.h"

// -EACCES if a name is denied, or if a folder that might hold one that matters cannot be listed. 1 if the
// move would change something protected under a write grant, and else 0.
MUST_CHECK int move_scan(const struct change *from, const struct change *to);
