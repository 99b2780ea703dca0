// Who a task is, as on Linux. None of it gives a right on the host. A set of credentials never changes once a
// task has it, so a reference is a snapshot.
#pragma once

#include <linux/capability.h>
#include <sys/types.h>

#include "base/ref.h"

struct task;

#define CAPABILITY_LAST CAP_CHECKPOINT_RESTORE
#define CAPABILITIES_ALL ((UINT64_C(2) << CAPABILITY_LAST) - 1)

struct capabilities {
	uint64_t effective, permitted, inheritable, bounding, ambient;
};

struct credentials {
	struct ref ref;
	uid_t uid, euid, suid, fsuid;
	gid_t gid, egid, sgid, fsgid;
	struct capabilities capabilities;
	unsigned secure_bits;
	uint64_t kin; // never 0 once a task has it; only sets that are alike have the same
	size_t group_count;
	gid_t groups[]; // sorted
};

struct credentials *credentials_get(struct credentials *credentials);
// Takes NULL.
void credentials_put(struct credentials *credentials);

static inline void credentials_release(struct credentials **credentials)
{
	credentials_put(*credentials);
}
#define SCOPED_CREDENTIALS __attribute__((cleanup(credentials_release)))

// Each gives NULL if there is no memory. Uid 0 starts with every capability.
MUST_CHECK struct credentials *credentials_create(uid_t uid, gid_t gid);
MUST_CHECK struct credentials *credentials_copy(const struct credentials *credentials);
// What access(2) checks with: the real ids in place of the file system ones.
MUST_CHECK struct credentials *credentials_for_access(struct credentials *credentials);

// Whether they have the same ids, groups and usable capabilities.
bool credentials_are_alike(const struct credentials *a, const struct credentials *b);
// For a set that no task has yet.
void credentials_found_kin(struct credentials *credentials);

// `capability` is a CAP_* number.
static inline bool credentials_capable(const struct credentials *credentials, int capability)
{
	return credentials->capabilities.effective >> capability & 1;
}

// Whether `gid` is the file system gid or a supplementary group.
bool credentials_in_group(const struct credentials *credentials, gid_t gid);

bool task_capable(const struct task *task, int capability);
// Linux's ptrace access check: for process_vm_readv, kcmp, get_robust_list and the private files of /proc.
bool task_may_inspect(const struct task *task, const struct task *target);
