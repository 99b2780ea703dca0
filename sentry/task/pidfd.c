#include "sentry/task/pidfd.h"

#include <errno.h>
#include <poll.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "sentry/vfs/file.h"

struct pidfd {
	struct file file;
	struct process *process;
};

static uint32_t pidfd_poll(struct file *file, struct task *task)
{
	const struct process *process = pidfd_process(file);
	return (process->zombie ? POLLIN | POLLRDNORM : 0) | (process->reaped ? POLLHUP : 0);
}

static void pidfd_describe(struct file *file, struct buffer *out)
{
	const struct process *process = pidfd_process(file);
	pid_t pid = process->reaped ? -1 : process->pid;
	buffer_printf(out, "Pid:\t%d\nNSpid:\t%d\n", pid, pid);
}

static void pidfd_release(struct file *file)
{
	process_put(pidfd_process(file));
	mem_free(container_of(file, struct pidfd, file));
}

static const struct file_ops pidfd_ops = {
	.poll = pidfd_poll,
	.describe = pidfd_describe,
	.release = pidfd_release,
};

struct process *pidfd_process(const struct file *file)
{
	return file && file->ops == &pidfd_ops ? container_of(file, struct pidfd, file)->process : NULL;
}

int pidfd_install(struct task *task, struct process *process, int flags)
{
	struct pidfd *pidfd = mem_alloc(sizeof *pidfd);
	if (!pidfd)
		return -ENOMEM;
	SCOPED_FILE struct file *file = &pidfd->file;
	file_init(file, &pidfd_ops, O_RDWR | flags);
	pidfd->process = process_get(process);
	file->queue = &process->exit_events;
	int error = file_attach_anonymous(file, "[pidfd]");
	return error ? error : fd_install(task, file, true);
}
