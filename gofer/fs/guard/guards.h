// Host paths that are protected because of what leads to them, not by their own names. The file gofer and
// `sentryrun changes` each keep such a list; survey.h and links.h fill it. It only grows, and takes no lock.
#pragma once

#include <sys/stat.h>

#include "policy/files.h"

enum guard_kind {
	GUARD_TARGET, // something protected leads here; covers all below it
	GUARD_HOP,    // a symlink on the way to a target, whose own target is not guarded for that
	GUARD_PIN,    // no symlink may take its place, or that of a folder above it
	GUARD_ALIAS,  // a symlink gives it another name, by which all below it is judged too
	GUARD_SOURCE, // a folder with something in it that leads to what a run can change
};

// What it takes to look through a folder.
#define GUARD_OPEN_MODE (S_IRUSR | S_IXUSR)

// Whose doing a guard is. The workload can add only so many, and then gets -ENOSPC.
enum guard_source {
	FROM_HOST,
	FROM_WORKLOAD,
};

struct guard {
	struct guard *next;
	size_t count; // with those after it
	enum guard_kind kind;
	const char *alias; // or ""
	char path[];
};

struct guards {
	const struct file_policy *policy;
	// Opens a clean host path and follows no symlink. Gives a descriptor or a negative errno.
	int (*open)(const struct guards *guards, const char *path, int flags);
	struct guard *_Atomic first;
	// Counts the looks that failed for want of descriptors or memory, which a workload can bring about.
	// Whoever sees it grow must not trust what seemed absent.
	_Atomic size_t shortages;
};

// Whether a change to that path, for a file of that type, must be held for a guard's sake.
bool guards_cover(const struct guards *guards, const char *path, mode_t type);
// The same, or for the sake of its own name. Git's own files are not judged here.
bool guards_protect(const struct guards *guards, const char *path, mode_t type);

// Whether that mode would close a folder to its owner, and so hide a GUARD_SOURCE from the next run.
bool guards_forbid_mode(const struct guards *guards, const char *folder, mode_t mode);

// `alias` is "" but for GUARD_ALIAS.
bool guards_have(const struct guards *guards, enum guard_kind kind, const char *path, const char *alias);
MUST_CHECK int guards_add(struct guards *guards, enum guard_kind kind, const char *path, const char *alias,
			  enum guard_source source);
// A folder is about to move, and with it the relative pointers in it and what they lead to.
MUST_CHECK int guards_copy_pins(struct guards *guards, const char *from, const char *to);
size_t guards_count(const struct guards *guards);
void guards_free(struct guards *guards);
#define SCOPED_GUARDS __attribute__((cleanup(guards_free)))
