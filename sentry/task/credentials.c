#include "sentry/task/credentials.h"

#include <linux/securebits.h>
#include <string.h>

#include "base/alloc.h"
#include "sentry/task/identity.h"
#include "sentry/task/task.h"

struct credentials *credentials_get(struct credentials *credentials)
{
	ref_get(&credentials->ref);
	return credentials;
}

void credentials_put(struct credentials *credentials)
{
	if (credentials && ref_put(&credentials->ref))
		mem_free(credentials);
}

bool credentials_are_alike(const struct credentials *a, const struct credentials *b)
{
	return a->uid == b->uid && a->euid == b->euid && a->suid == b->suid && a->fsuid == b->fsuid &&
	       a->gid == b->gid && a->egid == b->egid && a->sgid == b->sgid && a->fsgid == b->fsgid &&
	       a->capabilities.effective == b->capabilities.effective &&
	       a->capabilities.permitted == b->capabilities.permitted && a->secure_bits == b->secure_bits &&
	       a->group_count == b->group_count &&
	       memcmp(a->groups, b->groups, a->group_count * sizeof(gid_t)) == 0;
}

void credentials_found_kin(struct credentials *credentials)
{
	static uint64_t last;
	credentials->kin = ++last;
}

struct credentials *credentials_create(uid_t uid, gid_t gid)
{
	struct credentials *credentials = mem_alloc(sizeof *credentials);
	if (!credentials)
		return NULL;
	credentials->ref = REF_ONE;
	credentials_found_kin(credentials);
	credentials->uid = credentials->euid = credentials->suid = credentials->fsuid = uid;
	credentials->gid = credentials->egid = credentials->sgid = credentials->fsgid = gid;
	credentials->capabilities.bounding = CAPABILITIES_ALL;
	if (uid == 0)
		credentials->capabilities.effective = credentials->capabilities.permitted = CAPABILITIES_ALL;
	return credentials;
}

struct credentials *credentials_copy(const struct credentials *credentials)
{
	struct credentials *copy =
		mem_copy(credentials, sizeof *copy + credentials->group_count * sizeof(gid_t));
	if (copy)
		copy->ref = REF_ONE;
	return copy;
}

struct credentials *credentials_for_access(struct credentials *credentials)
{
	uint64_t effective = credentials->capabilities.effective;
	if (!(credentials->secure_bits & SECBIT_NO_SETUID_FIXUP))
		effective = credentials->uid == 0 ? credentials->capabilities.permitted : 0;
	if (credentials->fsuid == credentials->uid && credentials->fsgid == credentials->gid &&
	    effective == credentials->capabilities.effective)
		return credentials_get(credentials);

	struct credentials *copy = credentials_copy(credentials);
	if (!copy)
		return NULL;
	copy->fsuid = copy->uid;
	copy->fsgid = copy->gid;
	copy->capabilities.effective = effective;
	return copy;
}

bool credentials_in_group(const struct credentials *credentials, gid_t gid)
{
	size_t low = 0, high = credentials->group_count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (credentials->groups[middle] == gid)
			return true;
		if (credentials->groups[middle] < gid)
			low = middle + 1;
		else
			high = middle;
	}
	return gid == credentials->fsgid;
}

bool credentials_all_are(const struct credentials *credentials, uid_t uid, gid_t gid)
{
	return credentials->uid == uid && credentials->euid == uid && credentials->suid == uid &&
	       credentials->gid == gid && credentials->egid == gid && credentials->sgid == gid;
}

bool task_capable(const struct task *task, int capability)
{
	return credentials_capable(task->credentials, capability);
}

bool task_may_inspect(const struct task *task, const struct task *target)
{
	// Whoever asks is about to look.
	answers_recall(target->process);
	if (task->process == target->process || task_capable(task, CAP_SYS_PTRACE))
		return true;
	const struct credentials *own = task->credentials, *other = target->credentials;
	return credentials_all_are(other, own->uid, own->gid) && target->process->dumpable &&
	       !(other->capabilities.permitted & ~own->capabilities.permitted);
}
