// A symlink that is not protected still gives a second name to all that lies where it leads. That matters
// where the second name is protected and the first is not: `docs -> node_modules/a` shows the exempt
// node_modules/a/.vscode as docs/.vscode, and `.github -> shared` makes workflows of shared/workflows. Such
// places get a GUARD_ALIAS.
#pragma once

#include "gofer/fs/guard/guards.h"

// Whether a symlink with this path and text could matter. It looks at no disk, and most are ruled out.
bool links_may_matter(const struct guards *guards, const char *path, const char *text);
// The workload is about to put that symlink there. Gives 1 if it must be held: it would show something under
// a protected name, or that cannot be told.
MUST_CHECK int links_judge(struct guards *guards, const char *path, const char *text);
// The host has that symlink.
MUST_CHECK int links_note(struct guards *guards, const char *path, const char *text);
