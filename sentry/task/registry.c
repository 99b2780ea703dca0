#include "sentry/task/registry.h"

#include <string.h>

#include "base/alloc.h"
#include "sentry/account/quota.h"
#include "sentry/task/membership.h"
#include "sentry/task/signal_action.h"

// After wrapping round, ids start here, as on Linux.
#define FIRST_REUSED_PID 300

static struct hash_table tasks;
static struct list processes;
static struct task_statistics statistics;

// A reference to a task is also one to its process. The process's pointer to its leader is the exception, so
// the two do not keep each other for ever.
struct task *task_get(struct task *task)
{
	ref_get(&task->ref);
	process_get(task->process);
	return task;
}

static void put_task_alone(struct task *task)
{
	if (!ref_put(&task->ref))
		return;
	credentials_put(task->credentials);
	mem_free(task);
}

void task_put(struct task *task)
{
	if (!task)
		return;
	struct process *process = task->process;
	put_task_alone(task);
	process_put(process);
}

struct process *process_get(struct process *process)
{
	ref_get(&process->ref);
	return process;
}

void process_put(struct process *process)
{
	if (!process || !ref_put(&process->ref))
		return;
	put_task_alone(process->leader);
	signal_handlers_put(process->signals.handlers);
	mem_free(process);
}

struct task *task_create(struct process *process, struct credentials *credentials)
{
	SCOPED_MEM struct task *task = mem_alloc(sizeof *task);
	if (!task)
		return NULL;
	task->ref = REF_ONE;
	if (process) {
		task->process = process_get(process);
	} else {
		task->process = mem_alloc(sizeof *task->process);
		if (!task->process)
			return NULL;
		task->process->ref = REF_ONE;
		task->process->leader = task;
		ref_get(&task->ref);
	}
	task->credentials = credentials_get(credentials);
	task->start_time = clock_read(CLOCK_BOOTTIME);
	task->syscall_number = -1;
	return TAKE(task);
}

void task_set_name(struct task *task, const char *name)
{
	size_t length = strnlen(name, TASK_NAME_SIZE - 1);
	memcpy(task->name, name, length);
	memset(task->name + length, 0, TASK_NAME_SIZE - length);
}

struct task *task_find(pid_t tid)
{
	hash_for_each_match(task, &tasks, hash_u64(tid), struct task, by_id) {
		if (task->tid == tid)
			return task;
	}
	return NULL;
}

struct process *process_find(pid_t pid)
{
	struct task *task = task_find(pid);
	return task && task->process->pid == pid ? task->process : NULL;
}

struct process *process_next(const struct process *after)
{
	return after ? list_next(after, struct process, link) : list_first(&processes, struct process, link);
}

struct task *process_live_thread(const struct process *process)
{
	list_for_each(task, &process->threads, struct task, thread_link) {
		if (!task->exiting)
			return task;
	}
	return NULL;
}

const struct task_statistics *task_statistics(void)
{
	return &statistics;
}

// Each task can keep three ids in use: its own, a group's and a session's. The cap leaves some always free.
void registry_set_task_limit(size_t limit)
{
	statistics.task_limit = min_size(limit, PID_LIMIT / 8);
}

bool registry_has_room(void)
{
	if (statistics.tasks < statistics.task_limit)
		return true;
	quota_report(LIMIT_PROCESSES);
	return false;
}

static pid_t next_free_id(void)
{
	pid_t id = statistics.last_pid;
	do
		id = id + 1 < PID_LIMIT ? id + 1 : FIRST_REUSED_PID;
	while (task_find(id) || membership_uses_id(id));
	return statistics.last_pid = id;
}

void task_register(struct task *task, struct process *parent, struct process_group *group)
{
	struct process *process = task->process;
	task->tid = next_free_id();
	hash_insert(&tasks, &task_get(task)->by_id, hash_u64(task->tid));
	list_append(&process->threads, &task->thread_link);
	process->live_threads++;
	statistics.tasks++;
	statistics.forks++;
	if (task != process->leader)
		return;

	process->pid = task->tid;
	process->parent = parent;
	if (parent)
		list_append(&parent->children, &process->sibling_link);
	membership_move(process, group);
	list_append(&processes, &process->link);
	statistics.processes++;
}

void task_register_hidden(struct task *task)
{
	list_append(&task->process->threads, &task->thread_link);
	task->process->live_threads++;
	statistics.tasks++;
}

void task_unregister(struct task *task)
{
	struct process *process = task->process;
	if (task == process->leader) {
		process->reaped = true;
		process->parent = NULL;
		list_remove(&process->link);
		list_remove(&process->sibling_link);
		list_remove(&process->report_link);
		membership_move(process, NULL);
		statistics.processes--;
	}
	hash_remove(&tasks, &task->by_id);
	list_remove(&task->thread_link);
	statistics.tasks--;
	task_put(task);
}

void task_replace_leader(struct task *task)
{
	struct process *process = task->process;
	struct task *old = process->leader;
	ref_get(&task->ref);
	process->leader = task;
	task->start_time = old->start_time;
	task_unregister(old);
	put_task_alone(old);

	hash_remove(&tasks, &task->by_id);
	task->tid = process->pid;
	hash_insert(&tasks, &task->by_id, hash_u64(task->tid));
}
