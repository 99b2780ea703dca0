// Changing a task's credentials, by Linux's rules. Each change gives the task a new set, or fails and leaves
// it the old one.
#pragma once

#include "sentry/task/task.h"

// As an id: leave this one as it is.
#define ID_UNCHANGED UINT32_MAX
#define MAX_GROUPS 65536

// User ids and group ids follow the same rules.
enum id_kind {
	ID_USER,
	ID_GROUP,
};

struct id_set {
	uint32_t real, effective, saved, filesystem;
};

struct id_set credentials_ids(const struct credentials *credentials, enum id_kind kind);
// Whether the real, effective and saved ids are all these.
bool credentials_all_are(const struct credentials *credentials, uid_t uid, gid_t gid);

// setuid, setreuid, setresuid and setfsuid, which gives the old id whatever happens.
MUST_CHECK int identity_set(struct task *task, enum id_kind kind, uint32_t id);
MUST_CHECK int identity_set_pair(struct task *task, enum id_kind kind, uint32_t real, uint32_t effective);
MUST_CHECK int identity_set_all(struct task *task, enum id_kind kind, uint32_t real, uint32_t effective,
				uint32_t saved);
uint32_t identity_set_filesystem(struct task *task, enum id_kind kind, uint32_t id);
MUST_CHECK int identity_set_groups(struct task *task, struct uaddr list, size_t count);

// capset; only the effective, permitted and inheritable sets of `wanted` count.
MUST_CHECK int identity_set_capabilities(struct task *task, struct capabilities wanted);
// The prctl options of these names.
MUST_CHECK int identity_drop_bounding(struct task *task, uint64_t capability);
MUST_CHECK int identity_set_ambient(struct task *task, uint64_t ambient);
MUST_CHECK int identity_set_secure_bits(struct task *task, uint64_t bits);
MUST_CHECK int identity_keep_capabilities(struct task *task, bool keep);

// Makes a task that runs no program yet anyone at all.
MUST_CHECK int identity_assume(struct task *task, uid_t uid, gid_t gid, const gid_t *groups,
			       size_t group_count, struct capabilities capabilities);

// What the task would be after executing a program whose set-id bits give it `euid` and `egid`, each perhaps
// ID_UNCHANGED. File capabilities count for nothing. NULL if there is no memory.
MUST_CHECK struct credentials *identity_plan_exec(const struct task *task, uid_t euid, gid_t egid);
// Takes over what was planned.
void identity_exec(struct task *task, struct credentials *planned);
