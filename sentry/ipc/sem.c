#include "sentry/ipc/sem.h"

#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "sentry/ipc/limits.h"
#include "sentry/ipc/report.h"
#include "sentry/ipc/sem_set.h"
#include "sentry/task/task.h"

static struct ipc_table sets = {.limit = IPC_SEMMNI, .unchecked_status = SEM_STAT_ANY};
static size_t all_semaphores;

static struct semaphore_set *set_of(struct ipc_object *object)
{
	return container_of(object, struct semaphore_set, object);
}

static int create(struct task *task, key_t key, size_t count, int flags)
{
	if (count == 0)
		return -EINVAL;
	if (all_semaphores + count > IPC_SEMMNS)
		return -ENOSPC;
	struct semaphore_set *set = mem_alloc(sizeof(*set) + count * sizeof(set->semaphores[0]));
	if (!set)
		return -ENOMEM;
	set->count = count;
	int id = ipc_add(&sets, &set->object, task, key, flags);
	if (id < 0)
		mem_free(set);
	else
		all_semaphores += count;
	return id;
}

int sem_get(struct task *task, key_t key, int count, int flags)
{
	if (count < 0 || count > IPC_SEMMSL)
		return -EINVAL;
	struct ipc_object *found;
	int error = ipc_find_key(&sets, key, flags, &found);
	if (error)
		return error;
	if (!found)
		return create(task, key, (size_t)count, flags);
	return (size_t)count > set_of(found)->count ? -EINVAL : ipc_reopen(task, found, flags);
}

int sem_operate(struct task *task, int id, const struct sembuf *operations, size_t count, nanos deadline)
{
	struct ipc_object *object;
	int error = ipc_find(&sets, task, id, 0, &object);
	if (error)
		return error;
	bool alters = false;
	for (size_t i = 0; i < count; i++) {
		if (operations[i].sem_num >= set_of(object)->count)
			return -EFBIG;
		alters |= operations[i].sem_op != 0;
	}
	if (!ipc_permits(task, object, alters ? IPC_WRITE : IPC_READ))
		return -EACCES;
	return sem_set_operate(set_of(object), task, operations, count, deadline);
}

static int report_info(struct task *task, int command, struct uaddr to)
{
	bool usage = command == SEM_INFO;
	struct seminfo info = {
		.semmap = IPC_SEMMNS,
		.semmni = IPC_SEMMNI,
		.semmns = IPC_SEMMNS,
		.semmnu = IPC_SEMMNS,
		.semmsl = IPC_SEMMSL,
		.semopm = IPC_SEMOPM,
		.semume = IPC_SEMOPM,
		.semusz = usage ? (int)sets.count : 0,
		.semvmx = SEMAPHORE_VALUE_MAX,
		.semaem = usage ? (int)all_semaphores : SEMAPHORE_VALUE_MAX,
	};
	int error = copy_to_user(task, to, &info, sizeof(info));
	return error ? error : ipc_last_slot(&sets);
}

static int report_status(struct task *task, int id, int command, struct uaddr to)
{
	struct ipc_object *object;
	int error = ipc_find_for_status(&sets, task, id, command, &object);
	if (error)
		return error;
	struct semid_ds status;
	memset(&status, 0, sizeof(status));
	memcpy(&status.sem_perm, &object->permissions, sizeof(status.sem_perm));
	status.sem_otime = set_of(object)->operated_at;
	status.sem_ctime = object->changed;
	status.sem_nsems = set_of(object)->count;
	error = copy_to_user(task, to, &status, sizeof(status));
	return error || command == IPC_STAT ? error : object->id;
}

static int set_status(struct task *task, int id, struct uaddr from)
{
	struct semid_ds wanted;
	struct ipc_object *object;
	int error = copy_from_user(task, &wanted, from, sizeof(wanted));
	if (!error)
		error = ipc_find_owned(&sets, task, id, &object);
	return error ? error : ipc_set_permissions(object, &wanted.sem_perm);
}

static int remove_set(struct task *task, int id)
{
	struct ipc_object *object;
	int error = ipc_find_owned(&sets, task, id, &object);
	if (error)
		return error;
	ipc_remove(&sets, object);
	all_semaphores -= set_of(object)->count;
	sem_set_destroy(set_of(object));
	return 0;
}

static int query_one(struct task *task, int id, int number, int command)
{
	struct ipc_object *object;
	int error = ipc_find(&sets, task, id, IPC_READ, &object);
	if (error)
		return error;
	const struct semaphore_set *set = set_of(object);
	if ((size_t)number >= set->count)
		return -EINVAL;
	if (command == GETVAL)
		return set->semaphores[number].value;
	if (command == GETPID)
		return set->semaphores[number].last_user;
	return sem_set_count_waiting(set, number, command == GETZCNT);
}

static int assign_one(struct task *task, int id, int number, int value)
{
	if (value < 0 || value > SEMAPHORE_VALUE_MAX)
		return -ERANGE;
	struct ipc_object *object;
	int error = ipc_find(&sets, task, id, IPC_WRITE, &object);
	if (error)
		return error;
	if ((size_t)number >= set_of(object)->count)
		return -EINVAL;
	sem_set_assign(set_of(object), task->process->pid, (size_t)number, &(uint16_t){(uint16_t)value}, 1);
	return 0;
}

static int transfer_all(struct task *task, int id, bool assigns, struct uaddr array)
{
	struct ipc_object *object;
	int error = ipc_find(&sets, task, id, assigns ? IPC_WRITE : IPC_READ, &object);
	if (error)
		return error;
	struct semaphore_set *set = set_of(object);
	SCOPED_MEM uint16_t *values = mem_alloc_array(set->count, sizeof(*values));
	if (!values)
		return -ENOMEM;
	if (!assigns) {
		for (size_t i = 0; i < set->count; i++)
			values[i] = (uint16_t)set->semaphores[i].value;
		return copy_to_user(task, array, values, set->count * sizeof(*values));
	}

	if (copy_from_user(task, values, array, set->count * sizeof(*values)))
		return -EFAULT;
	for (size_t i = 0; i < set->count; i++) {
		if (values[i] > SEMAPHORE_VALUE_MAX)
			return -ERANGE;
	}
	sem_set_assign(set, task->process->pid, 0, values, set->count);
	return 0;
}

int sem_control(struct task *task, int id, int number, int command, uint64_t argument)
{
	if (id < 0)
		return -EINVAL;
	switch (command) {
	case IPC_INFO:
	case SEM_INFO:
		return report_info(task, command, uaddr_of(argument));
	case IPC_STAT:
	case SEM_STAT:
	case SEM_STAT_ANY:
		return report_status(task, id, command, uaddr_of(argument));
	case IPC_SET:
		return set_status(task, id, uaddr_of(argument));
	case IPC_RMID:
		return remove_set(task, id);
	case GETVAL:
	case GETPID:
	case GETNCNT:
	case GETZCNT:
		return query_one(task, id, number, command);
	case SETVAL:
		return assign_one(task, id, number, (int)argument);
	case GETALL:
	case SETALL:
		return transfer_all(task, id, command == SETALL, uaddr_of(argument));
	default:
		return -EINVAL;
	}
}

void sem_report(struct buffer *out)
{
	buffer_add_text(
		out,
		"       key      semid perms      nsems   uid   gid  cuid  cgid      otime      ctime\n");
	size_t slot = 0;
	for (struct ipc_object *object; (object = ipc_next(&sets, &slot));) {
		const struct ipc_perm *who = &object->permissions;
		buffer_printf(out, "%10d %10d  %4o %10zu %5u %5u %5u %5u %10ld %10ld\n", who->__key,
			      object->id, who->mode, set_of(object)->count, who->uid, who->gid, who->cuid,
			      who->cgid, set_of(object)->operated_at, object->changed);
	}
}
