#include "sentry/ipc/sem_set.h"

#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "sentry/ipc/limits.h"
#include "sentry/task/task.h"

#define STILL_WAITING 1

// Shared by the tasks that were cloned with CLONE_SYSVSEM.
struct sem_undo_list {
	struct ref ref;
	struct list undos;
};

// What is added to each semaphore of one set when the list's last task ends.
struct undo {
	struct list_node list_link, set_link;
	struct semaphore_set *set;
	int16_t adjustments[];
};

struct request {
	struct list_node link;
	struct task *task;
	const struct sembuf *operations;
	size_t count;
	struct undo *undo;
	const struct sembuf *blocked_on;
	int result;
};

static size_t all_adjustments;

static int ensure_undo_list(struct ipc_task *state)
{
	if (state->undo)
		return 0;
	state->undo = mem_alloc(sizeof(*state->undo));
	if (!state->undo)
		return -ENOMEM;
	state->undo->ref = REF_ONE;
	return 0;
}

static struct undo *find_or_add_undo(struct ipc_task *state, struct semaphore_set *set)
{
	if (ensure_undo_list(state))
		return NULL;
	list_for_each(undo, &state->undo->undos, struct undo, list_link) {
		if (undo->set == set)
			return undo;
	}
	if (all_adjustments + set->count > IPC_SEMMNS)
		return NULL;
	struct undo *undo = mem_alloc(sizeof(*undo) + set->count * sizeof(undo->adjustments[0]));
	if (!undo)
		return NULL;
	undo->set = set;
	all_adjustments += set->count;
	list_prepend(&state->undo->undos, &undo->list_link);
	list_append(&set->undos, &undo->set_link);
	return undo;
}

static void free_undo(struct undo *undo)
{
	all_adjustments -= undo->set->count;
	list_remove(&undo->list_link);
	list_remove(&undo->set_link);
	mem_free(undo);
}

// `direction` is 1 to do the operation, and -1 to take it back.
static void shift(struct semaphore_set *set, struct undo *undo, const struct sembuf *operation, int direction)
{
	int change = operation->sem_op * direction;
	set->semaphores[operation->sem_num].value += change;
	if (operation->sem_flg & SEM_UNDO)
		undo->adjustments[operation->sem_num] =
			(int16_t)(undo->adjustments[operation->sem_num] - change);
}

static int check_operation(const struct semaphore_set *set, const struct undo *undo,
			   const struct sembuf *operation)
{
	int value = set->semaphores[operation->sem_num].value + operation->sem_op;
	if (operation->sem_op == 0 ? value != 0 : value < 0)
		return operation->sem_flg & IPC_NOWAIT ? -EAGAIN : STILL_WAITING;
	int adjustment =
		operation->sem_flg & SEM_UNDO ? undo->adjustments[operation->sem_num] - operation->sem_op : 0;
	return value > SEMAPHORE_VALUE_MAX || adjustment < INT16_MIN || adjustment > INT16_MAX ? -ERANGE : 0;
}

// 0, STILL_WAITING or a negative errno.
static int attempt(struct semaphore_set *set, struct request *request)
{
	for (size_t done = 0; done < request->count; done++) {
		int result = check_operation(set, request->undo, &request->operations[done]);
		if (result) {
			request->blocked_on = &request->operations[done];
			while (done > 0)
				shift(set, request->undo, &request->operations[--done], -1);
			return result;
		}
		shift(set, request->undo, &request->operations[done], 1);
	}
	for (size_t i = 0; i < request->count; i++)
		set->semaphores[request->operations[i].sem_num].last_user = request->task->process->pid;
	set->operated_at = ipc_now();
	return 0;
}

static void finish(struct request *request, int result)
{
	list_remove(&request->link);
	request->result = result;
	task_wake(request->task);
}

static bool only_waits_for_zero(const struct request *request)
{
	for (size_t i = 0; i < request->count; i++) {
		if (request->operations[i].sem_op)
			return false;
	}
	return true;
}

// Finishes every request that changes nothing, or else the first that does change something.
static bool finish_some(struct semaphore_set *set, bool changing)
{
	list_for_each_safe(request, &set->waiting, struct request, link) {
		int result = only_waits_for_zero(request) == changing ? STILL_WAITING : attempt(set, request);
		if (result == STILL_WAITING)
			continue;
		finish(request, result);
		if (changing)
			return true;
	}
	return false;
}

static void finish_possible(struct semaphore_set *set)
{
	do
		finish_some(set, false);
	while (finish_some(set, true));
}

int sem_set_operate(struct semaphore_set *set, struct task *task, const struct sembuf *operations,
		    size_t count, nanos deadline)
{
	struct request request = {.task = task, .operations = operations, .count = count};
	for (size_t i = 0; i < count && !request.undo; i++) {
		if (!(operations[i].sem_flg & SEM_UNDO))
			continue;
		request.undo = find_or_add_undo(&task->ipc, set);
		if (!request.undo)
			return -ENOMEM;
	}
	request.result = attempt(set, &request);
	if (request.result == 0)
		finish_possible(set);
	if (request.result != STILL_WAITING)
		return request.result;

	list_append(&set->waiting, &request.link);
	int error = 0;
	while (!error && request.result == STILL_WAITING)
		error = task_block(task, deadline);
	list_remove(&request.link);
	if (request.result != STILL_WAITING)
		return request.result;
	return error == -ETIMEDOUT ? -EAGAIN : -EINTR;
}

void sem_set_assign(struct semaphore_set *set, pid_t pid, size_t first, const uint16_t *values, size_t count)
{
	for (size_t i = 0; i < count; i++)
		set->semaphores[first + i] = (struct semaphore){values[i], pid};
	list_for_each(undo, &set->undos, struct undo, set_link)
		memset(&undo->adjustments[first], 0, count * sizeof(undo->adjustments[0]));
	set->object.changed = ipc_now();
	finish_possible(set);
}

int sem_set_count_waiting(const struct semaphore_set *set, int number, bool for_zero)
{
	int count = 0;
	list_for_each(request, &set->waiting, struct request, link)
		count += request->blocked_on->sem_num == number &&
			 (request->blocked_on->sem_op == 0) == for_zero;
	return count;
}

void sem_set_destroy(struct semaphore_set *set)
{
	list_for_each_safe(request, &set->waiting, struct request, link)
		finish(request, -EIDRM);
	list_for_each_safe(undo, &set->undos, struct undo, set_link)
		free_undo(undo);
	mem_free(set);
}

int ipc_task_share(struct ipc_task *parent, struct ipc_task *child)
{
	if (ensure_undo_list(parent))
		return -ENOMEM;
	ref_get(&parent->undo->ref);
	child->undo = parent->undo;
	return 0;
}

static void apply_undo(const struct undo *undo, pid_t pid)
{
	struct semaphore_set *set = undo->set;
	for (size_t i = 0; i < set->count; i++) {
		if (undo->adjustments[i] == 0)
			continue;
		int64_t value = set->semaphores[i].value + undo->adjustments[i];
		set->semaphores[i] =
			(struct semaphore){(int)min_i64(max_i64(value, 0), SEMAPHORE_VALUE_MAX), pid};
	}
	set->operated_at = ipc_now();
	finish_possible(set);
}

void ipc_task_exit(struct ipc_task *state, int pid)
{
	struct sem_undo_list *list = TAKE(state->undo);
	if (!list || !ref_put(&list->ref))
		return;
	list_for_each_safe(undo, &list->undos, struct undo, list_link) {
		apply_undo(undo, pid);
		free_undo(undo);
	}
	mem_free(list);
}
