#include "sentry/task/identity.h"

#include <errno.h>
#include <linux/securebits.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "sentry/task/trace.h"
#include "sentry/vfs/fs_context.h"

#define BIT(capability) (UINT64_C(1) << (capability))
// These follow the file system uid.
#define FILESYSTEM_CAPABILITIES \
	(BIT(CAP_CHOWN) | BIT(CAP_MKNOD) | BIT(CAP_DAC_OVERRIDE) | BIT(CAP_DAC_READ_SEARCH) | \
	 BIT(CAP_FOWNER) | BIT(CAP_FSETID) | BIT(CAP_MAC_OVERRIDE) | BIT(CAP_LINUX_IMMUTABLE))

// Takes over `next`.
static void install(struct task *task, struct credentials *next)
{
	struct credentials *old = task->credentials;
	if (next->euid != old->euid || next->egid != old->egid || next->fsuid != old->fsuid ||
	    next->fsgid != old->fsgid || next->capabilities.permitted & ~old->capabilities.permitted) {
		task->process->dumpable = false;
		task->parent_death_signal = 0;
	}
	task->credentials = next;
	next->kin = old->kin;
	if (!credentials_are_alike(next, old)) {
		credentials_found_kin(next);
		platform_next_epoch(false);
	}
	credentials_put(old);
}

// Gives the task `draft`, a changed copy of the fixed part of its credentials, with the groups it has.
static int commit(struct task *task, const struct credentials *draft)
{
	struct credentials *next = credentials_copy(task->credentials);
	if (!next)
		return -ENOMEM;
	*next = *draft;
	next->ref = REF_ONE;
	install(task, next);
	return 0;
}

// ---- Ids

struct id_set credentials_ids(const struct credentials *credentials, enum id_kind kind)
{
	if (kind == ID_USER)
		return (struct id_set){credentials->uid, credentials->euid, credentials->suid,
				       credentials->fsuid};
	return (struct id_set){credentials->gid, credentials->egid, credentials->sgid, credentials->fsgid};
}

static bool holds(struct id_set ids, uint32_t id)
{
	return id == ids.real || id == ids.effective || id == ids.saved;
}

static uint32_t or_else(uint32_t id, uint32_t unchanged)
{
	return id == ID_UNCHANGED ? unchanged : id;
}

static bool may_choose_any(const struct task *task, enum id_kind kind)
{
	return task_capable(task, kind == ID_USER ? CAP_SETUID : CAP_SETGID);
}

// Capabilities come and go with being root.
static void follow_user_ids(struct credentials *draft, struct id_set old, struct id_set next)
{
	struct capabilities *capabilities = &draft->capabilities;
	if (draft->secure_bits & SECBIT_NO_SETUID_FIXUP)
		return;
	if (holds(old, 0) && !holds(next, 0)) {
		capabilities->ambient = 0;
		if (!(draft->secure_bits & SECBIT_KEEP_CAPS))
			capabilities->permitted = capabilities->effective = 0;
	}
	if ((old.effective == 0) != (next.effective == 0))
		capabilities->effective = next.effective == 0 ? capabilities->permitted : 0;
	else if (old.filesystem == 0 && next.filesystem != 0)
		capabilities->effective &= ~FILESYSTEM_CAPABILITIES;
	else if (old.filesystem != 0 && next.filesystem == 0)
		capabilities->effective |= capabilities->permitted & FILESYSTEM_CAPABILITIES;
}

static int commit_ids(struct task *task, enum id_kind kind, struct id_set ids)
{
	struct credentials draft = *task->credentials;
	if (kind == ID_USER) {
		follow_user_ids(&draft, credentials_ids(&draft, kind), ids);
		draft.uid = ids.real;
		draft.euid = ids.effective;
		draft.suid = ids.saved;
		draft.fsuid = ids.filesystem;
	} else {
		draft.gid = ids.real;
		draft.egid = ids.effective;
		draft.sgid = ids.saved;
		draft.fsgid = ids.filesystem;
	}
	return commit(task, &draft);
}

int identity_set(struct task *task, enum id_kind kind, uint32_t id)
{
	struct id_set old = credentials_ids(task->credentials, kind);
	if (id == ID_UNCHANGED)
		return -EINVAL;
	if (may_choose_any(task, kind))
		return commit_ids(task, kind, (struct id_set){id, id, id, id});
	if (id != old.real && id != old.saved)
		return -EPERM;
	return commit_ids(task, kind, (struct id_set){old.real, id, old.saved, id});
}

int identity_set_pair(struct task *task, enum id_kind kind, uint32_t real, uint32_t effective)
{
	struct id_set old = credentials_ids(task->credentials, kind), next = old;
	next.real = or_else(real, old.real);
	next.effective = next.filesystem = or_else(effective, old.effective);
	bool allowed = (next.real == old.real || next.real == old.effective) && holds(old, next.effective);
	if (!allowed && !may_choose_any(task, kind))
		return -EPERM;
	if (real != ID_UNCHANGED || (effective != ID_UNCHANGED && effective != old.real))
		next.saved = next.effective;
	return commit_ids(task, kind, next);
}

int identity_set_all(struct task *task, enum id_kind kind, uint32_t real, uint32_t effective, uint32_t saved)
{
	struct id_set old = credentials_ids(task->credentials, kind);
	effective = or_else(effective, old.effective);
	struct id_set next = {or_else(real, old.real), effective, or_else(saved, old.saved), effective};
	bool allowed = holds(old, next.real) && holds(old, next.effective) && holds(old, next.saved);
	return allowed || may_choose_any(task, kind) ? commit_ids(task, kind, next) : -EPERM;
}

uint32_t identity_set_filesystem(struct task *task, enum id_kind kind, uint32_t id)
{
	struct id_set old = credentials_ids(task->credentials, kind);
	if (id != ID_UNCHANGED && (holds(old, id) || may_choose_any(task, kind)))
		commit_ids(task, kind, (struct id_set){old.real, old.effective, old.saved, id});
	return old.filesystem;
}

static int compare_groups(const void *left, const void *right)
{
	gid_t a = *(const gid_t *)left, b = *(const gid_t *)right;
	return (a > b) - (a < b);
}

static int sort_groups(struct credentials *credentials)
{
	size_t count = credentials->group_count;
	qsort(credentials->groups, count, sizeof(gid_t), compare_groups);
	return count && credentials->groups[count - 1] == ID_UNCHANGED ? -EINVAL : 0;
}

int identity_set_groups(struct task *task, struct uaddr list, size_t count)
{
	if (!task_capable(task, CAP_SETGID))
		return -EPERM;
	if (count > MAX_GROUPS)
		return -EINVAL;
	SCOPED_MEM struct credentials *next = mem_alloc(sizeof *next + count * sizeof(gid_t));
	if (!next)
		return -ENOMEM;
	*next = *task->credentials;
	next->ref = REF_ONE;
	next->group_count = count;
	if (count && copy_from_user(task, next->groups, list, count * sizeof(gid_t)))
		return -EFAULT;
	int error = sort_groups(next);
	if (!error)
		install(task, TAKE(next));
	return error;
}

// ---- Capabilities

int identity_set_capabilities(struct task *task, struct capabilities wanted)
{
	struct credentials draft = *task->credentials;
	struct capabilities *own = &draft.capabilities;
	uint64_t effective = wanted.effective & CAPABILITIES_ALL,
		 permitted = wanted.permitted & CAPABILITIES_ALL,
		 inheritable = wanted.inheritable & CAPABILITIES_ALL;
	uint64_t addable =
		own->bounding & (task_capable(task, CAP_SETPCAP) ? CAPABILITIES_ALL : own->permitted);
	if (inheritable & ~(own->inheritable | addable) || permitted & ~own->permitted ||
	    effective & ~permitted)
		return -EPERM;
	own->effective = effective;
	own->permitted = permitted;
	own->inheritable = inheritable;
	own->ambient &= permitted & inheritable;
	return commit(task, &draft);
}

int identity_drop_bounding(struct task *task, uint64_t capability)
{
	if (!task_capable(task, CAP_SETPCAP))
		return -EPERM;
	if (capability > CAPABILITY_LAST)
		return -EINVAL;
	struct credentials draft = *task->credentials;
	draft.capabilities.bounding &= ~BIT(capability);
	return commit(task, &draft);
}

int identity_set_ambient(struct task *task, uint64_t ambient)
{
	struct credentials draft = *task->credentials;
	struct capabilities *own = &draft.capabilities;
	if (ambient & ~(own->permitted & own->inheritable) ||
	    (ambient & ~own->ambient && draft.secure_bits & SECBIT_NO_CAP_AMBIENT_RAISE))
		return -EPERM;
	own->ambient = ambient;
	return commit(task, &draft);
}

int identity_set_secure_bits(struct task *task, uint64_t bits)
{
	struct credentials draft = *task->credentials;
	// Each lock lies just above its bit, and holds itself too.
	uint64_t locks = draft.secure_bits & SECURE_ALL_LOCKS;
	if ((bits ^ draft.secure_bits) & (locks | locks >> 1) ||
	    bits & ~(uint64_t)(SECURE_ALL_BITS | SECURE_ALL_LOCKS) || !task_capable(task, CAP_SETPCAP))
		return -EPERM;
	draft.secure_bits = (unsigned)bits;
	return commit(task, &draft);
}

int identity_keep_capabilities(struct task *task, bool keep)
{
	struct credentials draft = *task->credentials;
	if (draft.secure_bits & SECBIT_KEEP_CAPS_LOCKED)
		return -EPERM;
	draft.secure_bits = (draft.secure_bits & ~SECBIT_KEEP_CAPS) | (keep ? SECBIT_KEEP_CAPS : 0);
	return commit(task, &draft);
}

// ---- New programs

int identity_assume(struct task *task, uid_t uid, gid_t gid, const gid_t *groups, size_t group_count,
		    struct capabilities capabilities)
{
	if (uid == ID_UNCHANGED || gid == ID_UNCHANGED || group_count > MAX_GROUPS)
		return -EINVAL;
	SCOPED_MEM struct credentials *next = mem_alloc(sizeof *next + group_count * sizeof(gid_t));
	if (!next)
		return -ENOMEM;
	capabilities.bounding &= CAPABILITIES_ALL;
	capabilities.inheritable &= CAPABILITIES_ALL;
	capabilities.permitted &= CAPABILITIES_ALL;
	capabilities.effective &= capabilities.permitted;
	capabilities.ambient &= capabilities.permitted & capabilities.inheritable;
	*next = (struct credentials){
		REF_ONE, uid, uid, uid, uid, gid, gid, gid, gid, capabilities, .group_count = group_count};
	if (group_count)
		memcpy(next->groups, groups, group_count * sizeof(gid_t));
	int error = sort_groups(next);
	if (!error)
		install(task, TAKE(next));
	return error;
}

// Whether another process, with fewer rights, could steer the new program.
static bool is_under_influence(const struct task *task)
{
	const struct task *tracer = trace_tracer(task);
	return (tracer && !task_capable(tracer, CAP_SYS_PTRACE)) ||
	       task->fs->ref.count > task->process->live_threads;
}

struct credentials *identity_plan_exec(const struct task *task, uid_t euid, gid_t egid)
{
	const struct credentials *old = task->credentials;
	struct credentials *next = credentials_copy(old);
	if (!next)
		return NULL;
	if (!task->no_new_privileges && (!is_under_influence(task) || task_capable(task, CAP_SETUID))) {
		next->euid = or_else(euid, old->euid);
		next->egid = or_else(egid, old->egid);
	}
	struct capabilities *own = &next->capabilities;
	if (next->euid != old->euid || next->egid != old->egid)
		own->ambient = 0;
	bool root_counts = !(next->secure_bits & SECBIT_NOROOT);
	uint64_t granted =
		root_counts && (next->uid == 0 || next->euid == 0) ? own->bounding | own->inheritable : 0;
	if (task->no_new_privileges)
		granted &= own->permitted;
	own->permitted = granted | own->ambient;
	own->effective = root_counts && next->euid == 0 ? own->permitted : own->ambient;
	next->suid = next->fsuid = next->euid;
	next->sgid = next->fsgid = next->egid;
	next->secure_bits &= ~SECBIT_KEEP_CAPS;
	return next;
}

void identity_exec(struct task *task, struct credentials *planned)
{
	install(task, planned);
	task->process->dumpable = planned->euid == planned->uid && planned->egid == planned->gid;
}
