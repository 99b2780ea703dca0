#include "sentry/task/wait.h"

#include <errno.h>
#include <poll.h>

#include "sentry/task/task.h"

void wait_queue_add(struct wait_queue *queue, struct waiter *waiter)
{
	list_append(&queue->waiters, &waiter->link);
}

void wait_queue_remove(struct waiter *waiter)
{
	list_remove(&waiter->link);
}

void wait_queue_wake(struct wait_queue *queue, uint32_t events)
{
	list_for_each_safe(waiter, &queue->waiters, struct waiter, link) {
		if (!(events & (waiter->events | POLLERR | POLLHUP)))
			continue;
		if (waiter->callback)
			waiter->callback(waiter, events);
		else
			task_wake(waiter->task);
	}
}

int task_block(struct task *task, nanos deadline)
{
	if (signal_pending(task))
		return -ERESTARTSYS;
	task->state = TASK_SLEEPING;
	task->past.sleeps++;
	bool woken = fiber_sleep(deadline);
	task->state = TASK_RUNNING;
	// A signal that came meanwhile shows at the next call, so the sleeper first sees what else happened:
	// a read that has data, or a wait whose child has exited, must not fail with EINTR.
	return woken ? 0 : -ETIMEDOUT;
}

void task_wake(struct task *task)
{
	if (task->fiber)
		fiber_wake(task->fiber);
}

int wait_on(struct task *task, struct wait_queue *queue, uint32_t events, nanos deadline)
{
	SCOPED_WAITER struct waiter waiter = {.events = events, .task = task};
	wait_queue_add(queue, &waiter);
	return task_block(task, deadline);
}
