#include "sentry/fs/host/terminal.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "base/host.h"
#include "sentry/fs/dev/numbers.h"
#include "sentry/fs/host/stdio.h"
#include "sentry/fs/host/stream.h"
#include "sentry/fs/host/terminal_wire.h"
#include "sentry/fs/tty/job_control.h"
#include "sentry/task/task.h"

// Long enough for a signal that was sent to the stopped run to arrive before the run stops again.
#define PAUSE_AFTER_STOP (20 * MILLISECOND)

static struct {
	struct tty tty;
	dev_t device;
	// stdin may be open for reading only, and stdout for writing only. Usually both are the first.
	struct host_stream streams[2];
	struct host_stream *input, *output;
	int channel;
	struct fiber_mutex asking;
} caller = {.channel = -1};

void stdio_set_terminal_channel(int channel)
{
	caller.channel = channel;
}

static int exchange(const struct terminal_request *request)
{
	int32_t answer = 0;
	fiber_mutex_lock(&caller.asking);
	host_call_begin();
	int error = host_write_all(caller.channel, request, sizeof(*request));
	if (!error)
		error = host_read_all(caller.channel, &answer, sizeof(answer));
	host_call_end();
	fiber_mutex_unlock(&caller.asking);
	return error ? -EIO : answer;
}

static int ask_supervisor(struct task *task, struct terminal_request request)
{
	// A shell ignores SIGTTOU, but waits to be in the foreground before it takes the terminal.
	int signal = request.kind == TERMINAL_MAY_READ ? SIGTTIN : SIGTTOU;
	request.may_stop = request.kind == TERMINAL_TAKE || !signal_is_blocked_or_ignored(task, signal);
	int answer;
	while ((answer = exchange(&request)) == -EINTR)
		if (task_block(task, deadline_after(PAUSE_AFTER_STOP)) == -ERESTARTSYS)
			return -ERESTARTSYS;
	return answer;
}

static long caller_read(struct tty *tty, struct io *io)
{
	if (!caller.input)
		return -EIO;
	int error = ask_supervisor(io->task, (struct terminal_request){.kind = TERMINAL_MAY_READ});
	// The task may have lost the foreground while it asked.
	if (!error)
		error = tty_permit_access(tty, io->task, SIGTTIN);
	return error ? error : host_stream_read(caller.input, io);
}

static long caller_write(struct tty *tty, struct io *io)
{
	return caller.output ? host_stream_write(caller.output, io) : -EIO;
}

static uint32_t caller_poll(struct tty *tty)
{
	return host_stream_poll(&caller.streams[0]);
}

static int caller_readable_bytes(struct tty *tty)
{
	return host_stream_readable_bytes(caller.input ? caller.input : caller.streams);
}

static int caller_get_modes(struct tty *tty, struct terminal_modes *out)
{
	return (int)host_result(ioctl(caller.streams[0].fd, TERMINAL_GET_MODES2, out));
}

static int caller_set_modes(struct tty *tty, struct task *task, const struct terminal_modes *modes)
{
	return ask_supervisor(task, (struct terminal_request){.kind = TERMINAL_SET_MODES, .modes = *modes});
}

static int caller_get_size(struct tty *tty, struct winsize *out)
{
	return (int)host_result(ioctl(caller.streams[0].fd, TIOCGWINSZ, out));
}

static int caller_set_size(struct tty *tty, struct task *task, const struct winsize *size)
{
	return ask_supervisor(task, (struct terminal_request){.kind = TERMINAL_SET_SIZE, .size = *size});
}

static int caller_flush_input(struct tty *tty, struct task *task)
{
	return ask_supervisor(task, (struct terminal_request){.kind = TERMINAL_FLUSH_INPUT});
}

// Its output cannot be suspended from inside, so there is never anything to resume.
static int caller_flow(struct tty *tty, int action)
{
	return action == TCOON ? 0 : -EPERM;
}

static int caller_begin_job_control(struct tty *tty, struct task *task)
{
	static bool taken;
	int error = taken ? 0 : ask_supervisor(task, (struct terminal_request){.kind = TERMINAL_TAKE});
	taken = !error;
	return error;
}

static const struct tty_driver caller_driver = {
	.read = caller_read,
	.write = caller_write,
	.poll = caller_poll,
	.readable_bytes = caller_readable_bytes,
	.get_modes = caller_get_modes,
	.set_modes = caller_set_modes,
	.get_size = caller_get_size,
	.set_size = caller_set_size,
	.flush_input = caller_flush_input,
	.flow = caller_flow,
	.begin_job_control = caller_begin_job_control,
};

bool is_caller_terminal(int host_fd, const struct stat *status)
{
	struct terminal_modes modes;
	if (caller.channel < 0 || !S_ISCHR(status->st_mode) ||
	    ioctl(host_fd, TERMINAL_GET_MODES2, &modes) != 0)
		return false;
	// /dev/tty is another name for whichever terminal the caller has.
	if (!caller.device || caller.device == DEVICE_TTY)
		caller.device = status->st_rdev;
	return status->st_rdev == caller.device || status->st_rdev == DEVICE_TTY;
}

// Keeps the descriptor if it can do something that the earlier ones cannot.
static void adopt(int host_fd, int access)
{
	bool reads = access != O_WRONLY && !caller.input, writes = access != O_RDONLY && !caller.output;
	if (!reads && !writes) {
		host_close(&host_fd);
		return;
	}
	struct host_stream *stream = &caller.streams[caller.input || caller.output];
	*stream = (struct host_stream){.fd = host_fd, .queue = &caller.tty.queue, .lacks_nowait = true};
	if (reads)
		caller.input = stream;
	if (writes)
		caller.output = stream;
}

int caller_terminal_open(struct task *task, int host_fd, int flags, struct file **out)
{
	adopt(host_fd, flags & O_ACCMODE);
	int error = caller.tty.driver ? 0 : tty_register(&caller.tty, &caller_driver, task);
	return error ? error : tty_open_by_name(&caller.tty, task, flags | O_NOCTTY, out);
}

void stdio_attach_terminal(struct task *command)
{
	if (caller.tty.driver)
		tty_attach(&caller.tty, command->process);
}

bool stdio_terminal_signal(int signal)
{
	return tty_signal_foreground(&caller.tty, signal);
}
