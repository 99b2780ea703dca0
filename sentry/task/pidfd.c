#include "sentry/task/pidfd.h"

#include <errno.h>
#include <poll.h>
#include <sys/ioctl.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "sentry/vfs/file.h"

// The first version of the kernel's struct pidfd_info, which is newer than the headers we build with.
struct process_info {
	uint64_t mask, cgroup;
	uint32_t tid, pid, parent;
	uint32_t uid, gid, euid, egid, suid, sgid, fsuid, fsgid;
	int32_t exit_status;
};

#define GET_INFO _IOWR(0xff, 11, struct process_info)
#define INFO_IDS 1
#define INFO_CREDENTIALS 2
#define INFO_EXIT 8

struct pidfd {
	struct file file;
	struct process *process;
};

static uint32_t pidfd_poll(struct file *file, struct task *task)
{
	const struct process *process = pidfd_process(file);
	return (process->zombie ? POLLIN | POLLRDNORM : 0) | (process->reaped ? POLLHUP : 0);
}

static struct process_info describe_unreaped(const struct process *process)
{
	const struct credentials *owner = process->leader->credentials;
	return (struct process_info){
		.mask = INFO_IDS | INFO_CREDENTIALS,
		.tid = process->pid,
		.pid = process->pid,
		.parent = process_parent_pid(process),
		.uid = owner->uid,
		.gid = owner->gid,
		.euid = owner->euid,
		.egid = owner->egid,
		.suid = owner->suid,
		.sgid = owner->sgid,
		.fsuid = owner->fsuid,
		.fsgid = owner->fsgid,
	};
}

static long pidfd_ioctl(struct file *file, struct task *task, unsigned request, struct uaddr argument)
{
	// Later versions of the struct are longer, which shows in the request.
	if ((request ^ GET_INFO) & ~IOCSIZE_MASK || _IOC_SIZE(request) < sizeof(struct process_info))
		return -ENOTTY;
	uint64_t wanted;
	if (copy_from_user(task, &wanted, argument, sizeof wanted))
		return uaddr_is_null(argument) ? -EINVAL : -EFAULT;
	const struct process *process = pidfd_process(file);
	if (process->reaped && !(wanted & INFO_EXIT))
		return -ESRCH;
	struct process_info info = {.mask = INFO_EXIT, .exit_status = process->exit_status};
	if (!process->reaped)
		info = describe_unreaped(process);
	return copy_to_user(task, argument, &info, sizeof info);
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
	.ioctl = pidfd_ioctl,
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
