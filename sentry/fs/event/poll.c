#include "sentry/fs/event/poll.h"

#include <errno.h>

#include "base/alloc.h"
#include "sentry/task/signal.h"
#include "sentry/vfs/file.h"

// The reference keeps the queue alive if another thread closes the descriptor.
struct registration {
	struct file *file;
	struct waiter waiter;
};

static long scan(struct task *task, struct pollfd *requests, size_t count, uint32_t unasked)
{
	long ready = 0;
	for (struct pollfd *request = requests; request < requests + count; request++) {
		request->revents = 0;
		if (request->fd < 0)
			continue;
		SCOPED_FILE struct file *file = fd_get(task, request->fd);
		uint32_t wanted = (uint16_t)request->events | unasked;
		request->revents = (short)(file ? file_poll(file, task) & wanted : POLLNVAL);
		ready += request->revents != 0;
	}
	return ready;
}

static void register_all(struct task *task, const struct pollfd *requests, struct registration *registrations,
			 size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct registration *registration = &registrations[i];
		registration->file = fd_get(task, requests[i].fd);
		if (!registration->file || !registration->file->queue)
			continue;
		registration->waiter = (struct waiter){.events = (uint16_t)requests[i].events, .task = task};
		wait_queue_add(registration->file->queue, &registration->waiter);
	}
}

static void unregister_all(struct registration *registrations, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		wait_queue_remove(&registrations[i].waiter);
		file_put(registrations[i].file);
	}
}

long poll_descriptors(struct task *task, struct pollfd *requests, size_t count, uint32_t unasked,
		      nanos deadline)
{
	long ready = scan(task, requests, count, unasked);
	if (ready)
		return ready;
	if (signal_pending(task))
		return -ERESTARTNOHAND;
	if (deadline != NEVER && deadline <= clock_now())
		return 0;

	SCOPED_MEM struct registration *registrations = mem_alloc_array(count + 1, sizeof(*registrations));
	if (!registrations)
		return -ENOMEM;
	register_all(task, requests, registrations, count);
	int error = 0;
	while (!ready && !error) {
		error = task_block(task, deadline);
		ready = scan(task, requests, count, unasked);
	}
	unregister_all(registrations, count);
	return ready || error == -ETIMEDOUT ? ready : -ERESTARTNOHAND;
}
