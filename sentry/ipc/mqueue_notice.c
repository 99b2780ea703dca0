#include "sentry/ipc/mqueue_notice.h"

#include <errno.h>

#include "base/alloc.h"
#include "sentry/task/task.h"
#include "sentry/vfs/fd_table.h"
#include "sentry/vfs/hooks.h"

// The cookie's last byte says why it came.
enum {
	COOKIE_MESSAGE = 1,
	COOKIE_REMOVED,
};

static int take_socket(struct mqueue_notice *notice, struct task *task, const struct sigevent *event)
{
	struct uaddr cookie = uaddr_of((uintptr_t)event->sigev_value.sival_ptr);
	if (copy_from_user(task, notice->cookie, cookie, sizeof(notice->cookie)))
		return -EFAULT;
	SCOPED_FILE struct file *socket = fd_get(task, event->sigev_signo);
	if (!socket)
		return -EBADF;
	if (!file_is_netlink(socket))
		return S_ISSOCK(file_inode(socket)->attributes.mode) ? -EINVAL : -ENOTSOCK;
	notice->socket = TAKE(socket);
	return 0;
}

bool mqueue_event_is_valid(const struct sigevent *event)
{
	if (event->sigev_notify == SIGEV_SIGNAL)
		return event->sigev_signo == 0 || signal_is_valid(event->sigev_signo);
	return event->sigev_notify == SIGEV_NONE || event->sigev_notify == SIGEV_THREAD;
}

int mqueue_notice_make(struct mqueue_notice *notice, struct task *task, const struct file *through,
		       const struct sigevent *event)
{
	int error = event->sigev_notify == SIGEV_THREAD ? take_socket(notice, task, event) : 0;
	if (error)
		return error;
	notice->process = process_get(task->process);
	notice->through = through;
	notice->event = *event;
	return 0;
}

bool mqueue_notice_stands(const struct mqueue_notice *notice)
{
	return notice->process && !notice->process->zombie;
}

void mqueue_notice_end(struct mqueue_notice *notice, const struct task *sender)
{
	struct mqueue_notice ended = *notice;
	*notice = (struct mqueue_notice){0};
	if (ended.socket) {
		ended.cookie[NOTICE_COOKIE_SIZE - 1] = sender ? COOKIE_MESSAGE : COOKIE_REMOVED;
		netlink_deliver(ended.socket, ended.cookie, sizeof(ended.cookie));
	} else if (ended.process && sender && ended.event.sigev_notify == SIGEV_SIGNAL &&
		   ended.event.sigev_signo) {
		siginfo_t info = signal_from_task(sender, ended.event.sigev_signo, SI_MESGQ);
		info.si_value = ended.event.sigev_value;
		signal_send_process(ended.process, &info);
	}
	process_put(ended.process);
	file_put(ended.socket);
}
