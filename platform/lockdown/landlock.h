// Landlock, in whichever version the host has. A domain forbids all that the host can forbid and the rules do
// not grant: opening paths, TCP, abstract Unix sockets, and signalling or tracing a process outside it.
// Descriptors that are already open keep their rights.
#pragma once

#include "base/macros.h"

// The first version can neither move nor link a file across folders, whatever is granted.
#define LANDLOCK_VERSION_WITH_RENAME 2

enum landlock_access {
	LANDLOCK_READ,    // read files and list folders
	LANDLOCK_WRITE,   // also change, make, move and remove regular files, folders and symlinks
	LANDLOCK_EXECUTE, // read and run
	LANDLOCK_DEVICE,  // read, write and control a device
};

struct landlock_grant {
	int fd; // a file, or a folder with all beneath it; O_PATH will do
	enum landlock_access access;
};

struct landlock_rules {
	const struct landlock_grant *grants;
	size_t grant_count;
	bool may_connect; // outbound TCP
	bool may_bind;    // TCP ports
};

// 0 if the host has no Landlock.
int landlock_version(void);

// For good, on the calling thread and what it starts. Needs privileges_drop first. Gives the version in
// force, 0 if the host has none, or a negative errno.
MUST_CHECK int landlock_enter(const struct landlock_rules *rules);
