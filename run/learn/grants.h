// Chooses the grants of a learned policy from those that a run asked for. None that is chosen opens a path
// that is left out, under any spelling that a symlink gives it.
#pragma once

#include "policy/files.h"

struct wish {
	char *path, *real; // on the host: as it was asked for, and where that leads
	char *at;          // NULL if it is shown at its own path
	bool writes;
	bool is_granted;       // the run had it already, so it stays
	const char *objection; // why it is left out, or NULL
	bool is_guarded;       // it is left out, but the file rules would guard it within a wider grant
	bool is_implied;       // another says all that it does, so it is neither granted nor named
};

// Set the first two, and zero the rest.
struct wishes {
	const struct file_policy *files; // the run's own
	const char *home;
	struct wish *items;
	size_t count;
};

// Each gives 0 or -ENOMEM. `path` is absolute, and `at` may be NULL.
MUST_CHECK int wishes_add(struct wishes *wishes, const char *path, const char *at, bool writes);
// For a folder that the run could read, and that its policy does not name.
MUST_CHECK int wishes_add_granted(struct wishes *wishes, const char *path);
// For a refusal that the caller names in a comment of its own.
MUST_CHECK int wishes_keep_closed(struct wishes *wishes, const char *path, bool writes);
// Settles each wish, and sorts them by path.
MUST_CHECK int wishes_choose(struct wishes *wishes);
void wishes_free(struct wishes *wishes);
