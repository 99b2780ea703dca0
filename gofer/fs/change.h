// Makes a change that rules.h has judged, on the host or in the layer. Call these under the lock that the
// change was judged under.
#pragma once

#include "gofer/fs/copy.h"
#include "gofer/fs/rules.h"

// As copy_make.
MUST_CHECK int change_make(const struct change *change, const struct blueprint *blueprint);
// Opens a new file with no name in the folder that was found.
MUST_CHECK int change_make_unnamed(const struct change *change, const struct found *folder, int access,
				   mode_t mode);
MUST_CHECK int change_remove(const struct change *change, bool is_folder);

// The file that has the name. `inode` is the number it must have, or 0.
MUST_CHECK int change_find_file(const struct change *change, uint64_t inode, struct found *out);
// Call this before changing what was found: where the change is stored, it puts a copy in its place.
MUST_CHECK int change_take(const struct change *change, bool with_content, struct found *file);
// Judges, finds and takes. By handle, only a file that has no name is allowed, and `change` stays zeroed.
MUST_CHECK int change_find_object(struct fs_gofer *gofer, const struct object *object, struct change *change,
				  struct found *out);
MUST_CHECK int change_times(const struct change *change, const struct found *file, struct fs_time accessed,
			    struct fs_time modified);

// Tells the supervisor. `op` is a word for the audit log.
void change_report(const struct change *change, const char *op);
// The same, for a change that is complete: one of git's files now gets its checked copy.
MUST_CHECK int change_finish(const struct change *change, const char *op);
// Adds the attributes of what has the name now. `fd` holds that file if it is the host's, or is -1.
MUST_CHECK int change_reply(const struct change *change, int fd, struct buffer *reply);
