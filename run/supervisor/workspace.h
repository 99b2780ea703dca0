// What a run needs on the host besides its grants: the lasting home, and the folder for staged and held
// changes. That is the one named by --changes, or else one in the user's state folder: `running/NAME` while
// the run lasts, then `changes/NAME` if it holds anything. The supervisor keeps it locked meanwhile.
#pragma once

#include "policy/policy.h"
#include "policy/settings.h"
#include "run/helper/janitor.h"

// A zeroed workspace has no folder.
struct workspace {
	char *folder; // after workspace_finish: where changes wait, or NULL
	int lock;
	size_t found_length;    // of the start of its path that existed before the run
	bool is_named;          // by the user
	struct janitor janitor; // of one that is not
	struct buffer remark;   // after workspace_finish: a line on what waits there, if anything does
};

// Makes the folders, and tells the file policy.
MUST_CHECK int workspace_prepare(struct workspace *workspace, const struct settings *settings,
				 const struct caller *caller, struct file_policy *files,
				 struct failure *failure);
// Once the gofer is gone: keeps the folder, or removes it.
void workspace_finish(struct workspace *workspace);
void workspace_free(struct workspace *workspace);
// For the janitor: what workspace_finish would have done for a default folder. Spoils `path`.
void workspace_clear_up(char *path, size_t found_length);

// Whether a real path is one that workspace_finish chose, and so nobody else will remove.
bool workspace_is_default_folder(const char *path);
