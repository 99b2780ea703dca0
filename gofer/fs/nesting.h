// Which grant a place really lies in, whatever name led to it. That differs from what the name says where the
// host has renamed something, or has several spellings for a name.
#pragma once

#include "gofer/fs/tree.h"

// -EROFS unless the deepest grant around the place may be written, and -EBUSY if a granted folder would be
// moved or removed.
MUST_CHECK int nesting_check(const struct fs_gofer *gofer, const struct place *place, bool moves);
