#include "sentry/vfs/owner.h"

#include <errno.h>
#include <poll.h>

#include "base/alloc.h"
#include "sentry/task/session.h"
#include "sentry/task/task.h"

struct file_owner {
	// An id is not given out again soon, and the permission is checked at each signal.
	struct f_owner_ex id;
	struct credentials *credentials; // of whoever set it
	int signal;                      // 0 for a plain SIGIO
	int fd;
	struct waiter waiter;
};

static struct file_owner *owner_of(struct file *file)
{
	if (!file->owner)
		file->owner = mem_alloc(sizeof *file->owner);
	return file->owner;
}

void file_drop_owner(struct file *file)
{
	if (!file->owner)
		return;
	wait_queue_remove(&file->owner->waiter);
	credentials_put(file->owner->credentials);
	mem_free(TAKE(file->owner));
}

static bool exists(struct f_owner_ex id)
{
	if (id.type == F_OWNER_PGRP)
		return process_group_find(id.pid);
	return id.type == F_OWNER_PID ? process_find(id.pid) != NULL : task_find(id.pid) != NULL;
}

int file_set_owner(struct file *file, struct task *task, const struct f_owner_ex *owner)
{
	if (owner->type != F_OWNER_TID && owner->type != F_OWNER_PID && owner->type != F_OWNER_PGRP)
		return -EINVAL;
	if (owner->pid != 0 && !task_find(owner->pid) && !process_group_find(owner->pid))
		return -ESRCH;
	if (!owner_of(file))
		return -ENOMEM;
	credentials_put(file->owner->credentials);
	file->owner->credentials = credentials_get(task->credentials);
	file->owner->id = *owner;
	return 0;
}

struct f_owner_ex file_get_owner(const struct file *file)
{
	struct f_owner_ex id = file->owner ? file->owner->id : (struct f_owner_ex){0};
	if (!exists(id))
		id.pid = 0;
	return id;
}

int file_set_owner_id(struct file *file, struct task *task, int id)
{
	if (id == INT_MIN)
		return -EINVAL;
	struct f_owner_ex owner = {id < 0 ? F_OWNER_PGRP : F_OWNER_PID, id < 0 ? -id : id};
	return file_set_owner(file, task, &owner);
}

int file_get_owner_id(const struct file *file)
{
	struct f_owner_ex owner = file_get_owner(file);
	return owner.type == F_OWNER_PGRP ? -owner.pid : owner.pid;
}

int file_set_signal(struct file *file, int signal)
{
	if (signal != 0 && !signal_is_valid(signal))
		return -EINVAL;
	if (!owner_of(file))
		return -ENOMEM;
	file->owner->signal = signal;
	return 0;
}

int file_get_signal(const struct file *file)
{
	return file->owner ? file->owner->signal : 0;
}

int file_claim(struct file *file, struct task *task, int fd)
{
	if (!owner_of(file))
		return -ENOMEM;
	file->owner->fd = fd;
	return file->owner->id.pid ? 0 : file_set_owner_id(file, task, task->process->pid);
}

static int send_once(const struct file_owner *owner, struct task *target, const siginfo_t *info)
{
	if (owner->id.type == F_OWNER_TID)
		return signal_send_task(target, info);
	return signal_send_process(target->process, info);
}

static void send_to(const struct file_owner *owner, struct task *target, const siginfo_t *info)
{
	if (!target || !signal_permitted(owner->credentials, target))
		return;
	// A real-time signal that finds the queue full becomes a plain SIGIO.
	if (send_once(owner, target, info) != 0) {
		siginfo_t plain = signal_from_kernel(SIGIO);
		send_once(owner, target, &plain);
	}
}

static void send_to_owner(const struct file_owner *owner, const siginfo_t *info)
{
	if (owner->id.pid == 0 || !exists(owner->id))
		return;
	if (owner->id.type != F_OWNER_PGRP) {
		send_to(owner, task_find(owner->id.pid), info);
		return;
	}
	list_for_each_safe(process, &process_group_find(owner->id.pid)->members, struct process, group_link)
		send_to(owner, process->leader, info);
}

static void signal_reason(const struct file_owner *owner, int reason)
{
	static const long bands[] = {
		[POLL_IN] = POLLIN | POLLRDNORM,
		[POLL_OUT] = POLLOUT | POLLWRNORM | POLLWRBAND,
		[POLL_MSG] = POLLIN | POLLRDNORM | POLLMSG,
		[POLL_ERR] = POLLERR,
		[POLL_PRI] = POLLPRI | POLLRDBAND,
		[POLL_HUP] = POLLHUP | POLLERR,
	};
	siginfo_t info = signal_from_kernel(owner->signal ? owner->signal : SIGIO);
	if (owner->signal) {
		info.si_code = reason;
		info.si_band = bands[reason];
		info.si_fd = owner->fd;
	}
	send_to_owner(owner, &info);
}

void file_signal(struct file *file, int reason)
{
	if (file->owner)
		signal_reason(file->owner, reason);
}

void file_signal_urgent(struct file *file)
{
	siginfo_t info = signal_from_kernel(SIGURG);
	if (file->owner)
		send_to_owner(file->owner, &info);
}

static int reason_for(uint32_t events)
{
	if (events & POLLIN)
		return POLL_IN;
	if (events & POLLOUT)
		return POLL_OUT;
	if (events & POLLPRI)
		return POLL_PRI;
	return events & POLLHUP ? POLL_HUP : POLL_ERR;
}

static void on_ready(struct waiter *waiter, uint32_t events)
{
	// Sending a signal makes signalfds ready, and the epoll sets that watch them.
	static bool is_signalling;
	if (is_signalling)
		return;
	is_signalling = true;
	signal_reason(container_of(waiter, struct file_owner, waiter),
		      reason_for(events & (waiter->events | POLLHUP)));
	is_signalling = false;
}

int file_set_async(struct file *file, int fd, bool on)
{
	if (on == !!(file->flags & O_ASYNC))
		return 0;
	if (!file->queue)
		return -ENOTTY;
	struct file_owner *owner = owner_of(file);
	if (!owner)
		return -ENOMEM;
	file->flags ^= O_ASYNC;
	wait_queue_remove(&owner->waiter);
	if (on) {
		owner->fd = fd;
		owner->waiter.callback = on_ready;
		owner->waiter.events = (file_is_readable(file) ? POLLIN | POLLPRI : 0) |
				       (file_is_writable(file) ? POLLOUT : 0);
		wait_queue_add(file->queue, &owner->waiter);
	}
	return 0;
}
