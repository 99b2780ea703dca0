// The one gate for changes: no request gets a place or a file to change but from here. The deepest grant
// decides, both by the name and by which folders the place really lies in. The second holds where the host
// has renamed something, or has several spellings for a name. Call these with the gofer's `names` lock held.
#pragma once

#include "gofer/fs/tree.h"

enum change_kind {
	CHANGE_IN_PLACE, // make it, or change its content or attributes
	CHANGE_NAME,     // remove it, move it, or put something else in its place
};

// -EROFS under a read grant, and -EBUSY for moving a grant or a folder above one.
MUST_CHECK int rules_place_to_change(const struct fs_gofer *gofer, struct file_name name,
				     enum change_kind kind, struct place *out);
// The same for an existing file. By handle, only one that has no name is allowed.
MUST_CHECK int rules_file_to_change(struct fs_gofer *gofer, const struct object *object, struct found *out);

// The bits of a mode that may reach the host.
mode_t rules_mode(uint32_t mode);
// Takes from a file the privilege that it would run with, before its content may change. The host does that
// by itself neither for root nor for a write through a mapping.
MUST_CHECK int rules_disarm(struct found *file);
