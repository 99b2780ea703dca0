// Listing a folder in one piece.
#pragma once

#include "gofer/fs/tree.h"

// Adds the entries, as FS_LIST has them, and the u8 0 after them. False, with part of that added, for a
// folder that is large, has staged or held entries, or cannot be read. `is_brief` is as in enum
// fs_ahead_kind.
bool list_small_folder(struct fs_gofer *gofer, struct found *found, bool is_brief, struct buffer *reply);
