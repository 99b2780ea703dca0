#include "sentry/task/session.h"

#include <errno.h>

#include "base/alloc.h"
#include "sentry/task/membership.h"
#include "sentry/task/task.h"

static struct hash_table sessions, groups;

struct session *session_get(struct session *session)
{
	ref_get(&session->ref);
	return session;
}

void session_put(struct session *session)
{
	if (!session || !ref_put(&session->ref))
		return;
	hash_remove(&sessions, &session->by_id);
	mem_free(session);
}

struct process_group *process_group_get(struct process_group *group)
{
	ref_get(&group->ref);
	return group;
}

void process_group_put(struct process_group *group)
{
	if (!group || !ref_put(&group->ref))
		return;
	hash_remove(&groups, &group->by_id);
	session_put(group->session);
	mem_free(group);
}

struct process_group *process_group_find(pid_t id)
{
	hash_for_each_match(group, &groups, hash_u64(id), struct process_group, by_id) {
		if (group->id == id && !list_is_empty(&group->members))
			return group;
	}
	return NULL;
}

bool membership_uses_id(pid_t id)
{
	uint64_t hash = hash_u64(id);
	return hash_next_match(&groups, NULL, hash) || hash_next_match(&sessions, NULL, hash);
}

void membership_move(struct process *process, struct process_group *group)
{
	struct process_group *old = process->group;
	list_remove(&process->group_link);
	process->group = group;
	if (group)
		list_append(&process_group_get(group)->members, &process->group_link);
	process_group_put(old);
}

bool membership_anchors_group(const struct process *process)
{
	const struct process *parent = process->parent;
	if (!parent || parent->group == process->group)
		return false;
	// Init continues nobody, but whoever started a command may.
	return parent->parent ? parent->group->session == process->group->session : process->can_suspend;
}

bool process_group_is_orphaned(const struct process_group *group)
{
	list_for_each(member, &group->members, struct process, group_link) {
		if (!member->zombie && membership_anchors_group(member))
			return false;
	}
	return true;
}

struct session *process_session(const struct process *process)
{
	return process->group ? process->group->session : NULL;
}

bool process_leads_session(const struct process *process)
{
	const struct session *session = process_session(process);
	return session && session->id == process->pid;
}

// A group that the process once led may live on, even if only by a terminal's reference.
static struct process_group *former_group(const struct process *process, const struct session *session)
{
	hash_for_each_match(group, &groups, hash_u64(process->pid), struct process_group, by_id) {
		if (group->id == process->pid && group->session == session)
			return group;
	}
	return NULL;
}

static int lead_group(struct process *process, struct session *session)
{
	struct process_group *group = former_group(process, session);
	if (group) {
		membership_move(process, group);
		return 0;
	}
	group = mem_alloc(sizeof *group);
	if (!group)
		return -ENOMEM;
	*group = (struct process_group){.ref = REF_ONE, .id = process->pid, .session = session_get(session)};
	hash_insert(&groups, &group->by_id, hash_u64(group->id));
	membership_move(process, group);
	process_group_put(group);
	return 0;
}

static int check_may_move(const struct process *caller, const struct process *process)
{
	if (process->parent == caller) {
		if (process_session(process) != process_session(caller))
			return -EPERM;
		if (process->has_executed)
			return -EACCES;
	} else if (process != caller) {
		return -ESRCH;
	}
	return process_leads_session(process) ? -EPERM : 0;
}

int process_set_group(struct process *caller, pid_t pid, pid_t group_id)
{
	pid = pid ? pid : caller->pid;
	group_id = group_id ? group_id : pid;
	if (group_id < 0)
		return -EINVAL;
	struct process *process = process_find(pid);
	if (!process)
		return task_find(pid) ? -EINVAL : -ESRCH;
	int error = check_may_move(caller, process);
	if (error)
		return error;

	if (group_id == pid)
		return lead_group(process, process_session(caller));
	struct process_group *group = process_group_find(group_id);
	if (!group || group->session != process_session(caller))
		return -EPERM;
	membership_move(process, group);
	return 0;
}

int process_start_session(struct process *process)
{
	if (process_group_find(process->pid))
		return -EPERM;
	struct session *session = mem_alloc(sizeof *session);
	if (!session)
		return -ENOMEM;
	*session = (struct session){.ref = REF_ONE, .id = process->pid};
	hash_insert(&sessions, &session->by_id, hash_u64(session->id));
	int error = lead_group(process, session);
	session_put(session);
	return error;
}
