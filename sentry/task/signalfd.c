#include "sentry/task/signalfd.h"

#include <errno.h>
#include <poll.h>
#include <sys/signalfd.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "sentry/task/signal_action.h"
#include "sentry/task/signal_routing.h"
#include "sentry/vfs/file.h"

struct signal_file {
	struct file file;
	signal_set mask;
};

static struct signal_file *signal_file_of(struct file *file)
{
	return container_of(file, struct signal_file, file);
}

// Which fields of a siginfo are in use depends on who sent it.
static struct signalfd_siginfo encode(const siginfo_t *info)
{
	int signal = info->si_signo, code = info->si_code;
	struct signalfd_siginfo out = {.ssi_signo = signal, .ssi_errno = info->si_errno, .ssi_code = code};
	bool specific = code > SI_USER && code < SI_KERNEL;
	if (code == SI_TIMER) {
		out.ssi_tid = info->si_timerid;
		out.ssi_overrun = info->si_overrun;
	} else if (specific && SIGNAL_BIT(signal) & FAULT_SIGNALS) {
		out.ssi_addr = (uintptr_t)info->si_addr;
	} else if (code == SI_SIGIO || (specific && signal != SIGCHLD)) {
		out.ssi_band = info->si_band;
		out.ssi_fd = info->si_fd;
	} else {
		out.ssi_pid = info->si_pid;
		out.ssi_uid = info->si_uid;
	}
	if (specific && signal == SIGCHLD) {
		out.ssi_status = info->si_status;
		out.ssi_utime = info->si_utime;
		out.ssi_stime = info->si_stime;
	} else if (code < 0 && code != SI_SIGIO) {
		out.ssi_ptr = (uintptr_t)info->si_ptr;
		out.ssi_int = info->si_int;
	}
	return out;
}

static long signalfd_read(struct file *file, struct io *io, off_t *position)
{
	const long record_size = sizeof(struct signalfd_siginfo);
	if (io_left(io) < (size_t)record_size)
		return -EINVAL;
	long total = 0;
	siginfo_t info;
	while (io_left(io) >= (size_t)record_size &&
	       signal_take(io->task, signal_file_of(file)->mask, &info)) {
		struct signalfd_siginfo record = encode(&info);
		if (io_put(io, &record, sizeof record) != record_size)
			return total ? total : -EFAULT;
		total += record_size;
	}
	return total ? total : -EAGAIN;
}

static uint32_t signalfd_poll(struct file *file, struct task *task)
{
	return task && signals_waiting(task) & signal_file_of(file)->mask ? POLLIN : 0;
}

static void signalfd_describe(struct file *file, struct buffer *out)
{
	buffer_printf(out, "sigmask:\t%016lx\n", signal_file_of(file)->mask);
}

static void signalfd_release(struct file *file)
{
	mem_free(signal_file_of(file));
}

static const struct file_ops signalfd_ops = {
	.read = signalfd_read,
	.poll = signalfd_poll,
	.seek = file_seek_nowhere,
	.describe = signalfd_describe,
	.release = signalfd_release,
};

static int create(struct task *task, signal_set mask, int flags)
{
	struct signal_file *created = mem_alloc(sizeof *created);
	if (!created)
		return -ENOMEM;
	SCOPED_FILE struct file *file = &created->file;
	file_init(file, &signalfd_ops, O_RDWR | (flags & SFD_NONBLOCK));
	file->queue = signal_arrivals();
	created->mask = mask;
	int error = file_attach_anonymous(file, "[signalfd]");
	return error ? error : fd_install(task, file, flags & SFD_CLOEXEC);
}

int signalfd_set(struct task *task, int fd, signal_set mask, int flags)
{
	if (flags & ~(SFD_CLOEXEC | SFD_NONBLOCK))
		return -EINVAL;
	mask &= ~SIGNALS_UNBLOCKABLE;
	if (fd == -1)
		return create(task, mask, flags);

	SCOPED_FILE struct file *file = fd_get(task, fd);
	if (!file)
		return -EBADF;
	if (file->ops != &signalfd_ops)
		return -EINVAL;
	signal_file_of(file)->mask = mask;
	wait_queue_wake(file->queue, POLLIN);
	return fd;
}
