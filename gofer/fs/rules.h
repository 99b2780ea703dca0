// The one gate: no request gets a file to read or a place to change but from here. Names are judged when they
// are used, so a rule holds for what is made during the run. The deepest grant decides.
#pragma once

#include <errno.h>

#include "gofer/fs/git/names.h"
#include "gofer/fs/layer/layer.h"

enum purpose {
	TO_LOOK, // at its attributes, which a denied file shows too
	TO_READ,
	TO_OPEN, // the same, for what should be a regular file and is about to be opened for reading
	TO_LIST, // or a folder
};

// An existing file as it shows inside. Call it without the gofer's `names` lock.
MUST_CHECK int rules_find(struct fs_gofer *gofer, const struct object *object, enum purpose purpose,
			  struct found *out);
// Whether a symlink of this name may not be read. Call it without that lock too.
bool rules_hide_target(struct file_name name);
bool rules_may_deny_in(const struct file_policy *policy, const struct grant *grant);

enum change_kind {
	CHANGE_IN_PLACE, // its content or attributes
	CHANGE_CREATE,   // a new regular file, by opening it
	CHANGE_MAKE,     // any other new name
	CHANGE_NAME,     // remove it, move it, or put something else in its place
};

// A name that may be changed, and where the change goes. change.h makes it.
struct change {
	struct file_name name;
	char *host_path;
	bool is_stored; // it goes to the layer: it is staged or held
	// If it is not. It has no leaf where one open of the whole path will do, in place or to create.
	struct place place;
	// For a held one.
	bool is_protected; // itself; else it only has held entries, or is linked to a protected file
	bool is_checked;   // one of git's files, of which the host gets a checked copy
	enum git_role git_role;
};

void change_release(struct change *change);
#define SCOPED_CHANGE __attribute__((cleanup(change_release)))

// Nothing was done: serve the request again, with the lock held exclusively. No host call gives this errno.
#define RULES_NEED_EXCLUSIVE (-ERESTART)

// The rest is called with the `names` lock held. `type` is the S_IFMT bits of what has or will have the name,
// or 0 if those are not known.
// -EACCES if it is denied, -EROFS under a read grant, and -EBUSY for moving a grant or a folder above one.
MUST_CHECK int rules_judge(struct file_name name, enum change_kind kind, mode_t type, struct change *out);
// The rest of the verdict for a new symlink, by where it leads: by its text, or by that of the symlink
// `source`.
MUST_CHECK int rules_judge_symlink(struct change *change, const char *text);
MUST_CHECK int rules_judge_symlink_like(struct change *change, struct file_name source);
// -EPERM if the host's folder of that name must not get this mode.
MUST_CHECK int rules_check_mode(const struct change *folder, mode_t mode);
// -EACCES, which is also reported, if that host path is denied. `op` is "read" or "write".
MUST_CHECK int rules_check_denial(const struct fs_gofer *gofer, const char *path, mode_t type,
				  const char *op);
// Whether that host path is protected, git's own files aside.
bool rules_protect(const struct fs_gofer *gofer, const char *path, mode_t type);

// Takes from a file the privilege that it would run with, before its content may change. The host does that
// by itself neither for root nor for a write through a mapping.
MUST_CHECK int rules_disarm(struct found *file);
