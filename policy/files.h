// The file part of a policy, which the file gofer alone is given, and the pure functions that apply it. Paths
// here are the host's: absolute, with no ".", ".." or symlink, and no final slash but in "/".
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

enum grant_access {
	GRANT_READ,
	GRANT_WRITE,
};

struct grant {
	char *path; // free of symlinks when the policy was read: open it without following any
	enum grant_access access;
	bool is_folder; // else a regular file
};

// The Sentry names a grant by its index.
struct file_policy {
	struct grant *grants;
	size_t count;
};

// The deepest grant that covers `path`, or NULL. Of two for one path, the wider.
const struct grant *file_policy_deepest(const struct file_policy *policy, const char *path);
// Whether `path`, reached from `grant`, may be changed: both that grant and the deepest one must allow it.
bool file_policy_may_write(const struct file_policy *policy, const struct grant *grant, const char *path);
// Whether a grant is at or below `path`. Moving or removing such a path would take it out of its rule.
bool file_policy_holds_grant(const struct file_policy *policy, const char *path);

// Copies `path`. 0 or -ENOMEM.
MUST_CHECK int file_policy_add(struct file_policy *policy, const char *path, enum grant_access access,
			       bool is_folder);
void file_policy_encode(const struct file_policy *policy, struct buffer *out);
// 0, -EPROTO or -ENOMEM. The result owns its memory.
MUST_CHECK int file_policy_decode(struct cursor *cursor, struct file_policy *out);
void file_policy_free(struct file_policy *policy);
