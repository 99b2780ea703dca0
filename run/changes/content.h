// What a change would put on the host: comparing it, reading it and copying it. Only the bytes, the
// permission bits, the time and the `user.` attributes are ever copied. Failures are negative errnos.
#pragma once

#include "run/changes/change_set.h"

// Whether the host has that kind of file, with that mode, content and attributes. What cannot be read
// differs.
bool content_is_on_host(const struct change_set *set, const struct change *change);
bool content_has_same_attributes(const struct change_set *set, const struct change *change);

// Adds a file's bytes or a symlink's target. -EFBIG past `limit`.
MUST_CHECK int content_load(const struct change_set *set, const struct change *change, uint64_t limit,
			    struct buffer *out);
// Makes it under a new name. A folder comes out empty, and open to its owner.
MUST_CHECK int content_copy(const struct change_set *set, const struct change *change, int folder,
			    const char *name);
// Gives the file or folder behind any kind of descriptor the change's attributes, time and mode.
MUST_CHECK int content_finish(const struct change_set *set, const struct change *change, int file);
