// Renaming. Both ends are judged, and a folder by all the names that its content has and would get.
//
// Under a write grant, what is protected must neither leave its place on the host nor arrive in one. A move
// that involves such a name is therefore made piece by piece, as mv does between disks: the rest is renamed
// on the host, and the protected names are held. A held file is always a copy, because a descriptor that is
// open for writing would follow a rename.
#pragma once

#include "gofer/fs/name.h"

#define MOVED_BY_COPY 1

// As renameat2, within one grant. Call it with the gofer's `names` lock held exclusively.
MUST_CHECK int move_name(struct file_name from, struct file_name to, unsigned flags);
