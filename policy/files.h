// The file part of a policy, which the file gofer alone is given, and the pure functions that apply it. Paths
// here are the host's: absolute, with no ".", ".." or symlink, and no final slash but in "/".
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/strings.h"

// From narrow to wide.
enum grant_access {
	GRANT_READ,
	GRANT_STAGE, // changes go to the change folder, never to the host
	GRANT_WRITE,
};

enum grant_role {
	GRANT_PLAIN,
	GRANT_SYSTEM, // the host's programs or an image: of the globs, only those for host paths apply in it
	GRANT_HOME,   // the lasting $HOME, where no name is protected by default
	GRANT_UNGUARDED, // in a container: nor are git's files, so only files.protect holds anything
};

struct grant {
	char *path; // free of symlinks when the policy was read: open it without following any
	enum grant_access access;
	bool is_folder; // else a regular file
	enum grant_role role;
};

struct file_owner {
	uint32_t is_set, uid, gid;
};

// The Sentry names a grant by its index.
struct file_policy {
	struct grant *grants;
	size_t count;

	// Globs, in the order given. policy/file_rules.h applies these seven lists.
	struct strings deny, undeny, protect, unprotect;
	struct strings credentials; // paths in the caller's home that are denied by default
	// Paths of this run's policy, reports, changes and programs, and those that git's settings name from
	// outside the grants.
	struct strings own_files;
	struct strings hook_names; // relative paths, at which the caller's git finds hooks in any repository

	struct file_owner creator; // whose new files are on the host, if not the gofer's: a container's user

	// An empty folder for staged and held changes, which the supervisor makes and removes. NULL if no
	// grant can be changed.
	char *changes;
	bool keeps_staged; // else only held changes outlast the run
	char *home;        // the caller's, for which git's settings say "~"; or NULL
};

// The deepest grant that covers `path`, or NULL. Of two for one path, the wider.
const struct grant *file_policy_deepest(const struct file_policy *policy, const char *path);
// What may be done to `path`, reached from `grant`: the narrower of that grant's access and the deepest
// one's.
enum grant_access file_policy_access(const struct file_policy *policy, const struct grant *grant,
				     const char *path);
// Whether that is GRANT_WRITE.
bool file_policy_may_write(const struct file_policy *policy, const struct grant *grant, const char *path);
// Whether the deepest grant is written or staged.
bool file_policy_may_change(const struct file_policy *policy, const char *path);
// False if every change in a write grant goes straight to the host, whatever its name.
bool file_policy_may_hold(const struct file_policy *policy, const struct grant *grant);
// Whether a grant is at or below `path`. Moving or removing such a path would take it out of its rule.
bool file_policy_holds_grant(const struct file_policy *policy, const char *path);

// Copies `path`; the role is GRANT_PLAIN. 0 or -ENOMEM.
MUST_CHECK int file_policy_add(struct file_policy *policy, const char *path, enum grant_access access,
			       bool is_folder);
void file_policy_encode(const struct file_policy *policy, struct buffer *out);
// 0, -EPROTO or -ENOMEM. The result owns its memory.
MUST_CHECK int file_policy_decode(struct cursor *cursor, struct file_policy *out);
void file_policy_free(struct file_policy *policy);
