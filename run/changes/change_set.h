// A change folder, read and compared with the host as it is now: one change for each host path that would
// differ after applying it. The folder is hostile input, so nothing in it is followed or believed unchecked.
#pragma once

#include <sys/stat.h>

#include "base/failure.h"
#include "gofer/fs/guard/guards.h"
#include "gofer/fs/layer/replay.h"
#include "policy/files.h"

// Beside the gofer's journal and objects.
#define CHANGES_RULES "rules"             // the run's own protections
#define CHANGES_JOB "job"                 // the id of the batch's job that made it, if one did
#define CHANGES_APPLYING "applying"       // there from the start of an apply to its end
#define CHANGES_NEW_JOURNAL "journal.new" // being written

struct change {
	const struct replayed_grant *grant;
	char *path; // on the host
	// A mode of 0 is nothing: what the run saw there, what the host has now, and what the run left.
	struct host_stamp before, current, after;
	// Where `after` is kept: in an object, or else at the host path that it was moved from.
	uint64_t object;
	char *origin;
	struct change *first_name; // the first change that is a hard link of the same file, or NULL

	size_t git_folder_length; // of the start of `path` that is a git folder, or 0
	bool is_protected;
	bool adopts; // it is, or lies in, a marker that would make a git folder of unchecked files
	bool is_conflict;
	bool is_done;      // the host has this already
	bool is_only_path; // a folder that matters only if something in it changes
	bool is_selected;
};

struct change_set {
	char *path;
	int folder, objects; // -1 if not open
	struct list grants;  // of struct replayed_grant
	struct file_policy rules;
	struct guards guards;   // over those rules
	int64_t written;        // when the journal last changed
	bool is_resuming;       // an apply was cut short
	bool needs_new_journal; // applying would alter what the changes were worked out from
	char draft_prefix[48];  // with a number, the name under which a file is built beside its place
	// Sorted so that a folder is followed by all that lies in it.
	struct change *changes;
	size_t count;
};

// Opens the folder at a real path, and reads its journal. `set` must be freed either way.
MUST_CHECK int change_set_open(struct change_set *set, const char *path, struct failure *failure);
// Fills in the changes, or does so again.
MUST_CHECK int change_set_compare(struct change_set *set, bool held_only, struct failure *failure);
// Reads the journal again, and compares.
MUST_CHECK int change_set_reload(struct change_set *set, struct failure *failure);
// Whether an apply of this folder makes files of that name.
bool change_set_is_draft(const struct change_set *set, const char *name);
// Empties the list of changes.
void change_set_forget(struct change_set *set);
// Adds the first few names, as in "a, b and 3 more", and gives how many there are. A folder counts if it is
// empty.
size_t change_set_name_some(const struct change_set *set, struct buffer *out);
void change_set_free(struct change_set *set);
#define SCOPED_CHANGE_SET __attribute__((cleanup(change_set_free)))
#define NO_CHANGE_SET \
	{ \
		.folder = -1, .objects = -1 \
	}

#define changes_for_each(change, set) \
	for (struct change *change = (set)->changes; change < (set)->changes + (set)->count; change++)

struct change *change_find(const struct change_set *set, const char *path);
// The change of the folder that it lies in, or NULL.
struct change *change_parent(const struct change_set *set, const struct change *change);
// Its path from the grant's root; for a granted file, that file's name; for the root itself, ".".
const char *change_name(const struct change *change);
void change_free(struct change *change);
