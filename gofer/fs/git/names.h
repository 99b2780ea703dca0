// Which files of a git folder can make the host's git run something or look elsewhere. Only names are judged,
// whatever their letter case.
//
// A git folder is one that is named .git, or that git could use as one: it holds `objects` and `refs`, or
// `HEAD` and `commondir`. Those four names are its markers.
#pragma once

#include <sys/types.h>

#include "base/macros.h"

enum git_role {
	GIT_PLAIN,
	GIT_HOOK, // or a symlink among git's own files, or a remote in a file of its own; always held
	// Of the rest, the host gets a checked copy (check.h).
	GIT_CONFIG,
	GIT_TODO,
	GIT_STRATEGY,
	GIT_APPLY_OPTIONS, // of a `git am` that has stopped
	GIT_BISECT_NAMES,  // which older versions hand to a shell
	GIT_CONFLICTS, // MERGE_RR: the files in which the next commit resolves conflicts, wherever they are
	GIT_INDEX,
	GIT_FILE,       // a file named .git
	GIT_COMMON,     // commondir
	GIT_BACK,       // gitdir, which leads back to a linked worktree
	GIT_ALTERNATES, // other stores of objects
};

struct git_name {
	enum git_role role;
	size_t folder_length; // of the path's start that is the git folder; for GIT_FILE, the worktree
};

// False if no file of a git folder can lie below its subfolder of this name.
bool git_may_enter(const char *name);
// The hooks that git runs; ends with NULL.
extern const char *const git_hook_names[];

// Asked whether the first `length` bytes of the path are a folder with markers.
typedef bool git_marker_test(void *context, const char *path, size_t length);

// `path` is absolute, and `type` is the S_IFMT bits of what is or will be there. Most paths cost no test.
struct git_name git_name_of(const char *path, mode_t type, git_marker_test *has_markers, void *context);
// False if the path is GIT_PLAIN for anything but a symlink.
bool git_may_concern(const char *path);
// Whether the last part of the first `length` bytes is `name`.
bool git_path_ends_with(const char *path, size_t length, const char *name);

enum git_marker {
	GIT_OBJECTS = 1 << 0,
	GIT_REFS = 1 << 1,
	GIT_HEAD = 1 << 2,
	GIT_COMMONDIR = 1 << 3,
};

#define GIT_MARKER_COUNT 4
// In the order of their bits.
extern const char *const git_marker_names[GIT_MARKER_COUNT];

// The marker that the path's last part is, or 0.
unsigned git_marker_of(const char *path);
bool git_markers_suffice(unsigned markers);
