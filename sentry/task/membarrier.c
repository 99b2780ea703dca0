#include "sentry/task/membarrier.h"

#include <errno.h>
#include <linux/membarrier.h>

#include "base/alloc.h"

#define REGISTRATIONS \
	(MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED | MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED | \
	 MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_SYNC_CORE)
#define PRIVATE_BARRIERS (MEMBARRIER_CMD_PRIVATE_EXPEDITED | MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE)
#define SUPPORTED (MEMBARRIER_CMD_GLOBAL | MEMBARRIER_CMD_GLOBAL_EXPEDITED | PRIVATE_BARRIERS | REGISTRATIONS)

#define POLL_INTERVAL (50 * MICROSECOND)

struct running_task {
	struct task *task;
	uint64_t runs;
};

// Those that use `mm`, or all if that is NULL. `out` may be NULL too.
static size_t interrupt_running(const struct mm *mm, struct running_task *out)
{
	size_t count = 0;
	for (struct process *process = process_next(NULL); process; process = process_next(process)) {
		list_for_each(thread, &process->threads, struct task, thread_link) {
			if (!thread->in_workload || (mm && thread->mm != mm))
				continue;
			context_interrupt(thread->context);
			if (out)
				out[count++] = (struct running_task){task_get(thread), thread->runs};
		}
	}
	return count;
}

// With no caller to be killed, it waits as long as the other task lives.
static int barrier(struct task *caller, const struct mm *mm)
{
	SCOPED_MEM struct running_task *running = mem_alloc_array(task_statistics()->tasks, sizeof *running);
	if (!running)
		return -ENOMEM;
	size_t count = interrupt_running(mm, running);
	for (size_t i = 0; i < count; i++) {
		SCOPED_TASK struct task *task = running[i].task;
		while (task->in_workload && task->runs == running[i].runs &&
		       !(caller && task_is_killed(caller)))
			fiber_sleep(deadline_after(POLL_INTERVAL));
	}
	return 0;
}

void task_interrupt_all(void)
{
	if (barrier(NULL, NULL) == 0)
		return;
	// Without the memory to wait for them, they still stop in a moment.
	interrupt_running(NULL, NULL);
}

int task_membarrier(struct task *task, int command)
{
	if (command == MEMBARRIER_CMD_QUERY)
		return SUPPORTED;
	if (command & ~SUPPORTED || command & (command - 1))
		return -EINVAL;
	if (command & REGISTRATIONS) {
		task->process->membarriers |= command;
		return 0;
	}
	if (!(command & PRIVATE_BARRIERS))
		return barrier(task, NULL);
	// Each barrier's registration is the next command.
	return task->process->membarriers & command << 1 ? barrier(task, task->mm) : -EPERM;
}
