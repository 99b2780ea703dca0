#include "sentry/fs/host/terminal.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/host.h"
#include "sentry/fs/host/stream.h"
#include "sentry/fs/host/terminal_wire.h"
#include "sentry/fs/tty/job_control.h"
#include "sentry/task/session.h"
#include "sentry/task/task.h"
#include "sentry/vfs/devices.h"

// Long enough for a signal that was sent to the stopped run to arrive before the run stops again.
#define PAUSE_AFTER_STOP (20 * MILLISECOND)

struct caller_terminal {
	struct tty tty;
	// stdin may be open for reading only, and stdout for writing only. Usually both are the first.
	struct host_stream streams[2];
	struct host_stream *input, *output;
	int channel;
	struct fiber_mutex asking;
	bool taken;
};

static struct caller_terminal *caller_of(struct tty *tty)
{
	return container_of(tty, struct caller_terminal, tty);
}

static int exchange(struct caller_terminal *caller, const struct terminal_request *request)
{
	int32_t answer = 0;
	fiber_mutex_lock(&caller->asking);
	host_call_begin();
	int error = host_write_all(caller->channel, request, sizeof(*request));
	if (!error)
		error = host_read_all(caller->channel, &answer, sizeof(answer));
	host_call_end();
	fiber_mutex_unlock(&caller->asking);
	return error ? -EIO : answer;
}

static int ask_supervisor(struct tty *tty, struct task *task, struct terminal_request request)
{
	// A shell ignores SIGTTOU, but waits to be in the foreground before it takes the terminal.
	int signal = request.kind == TERMINAL_MAY_READ ? SIGTTIN : SIGTTOU;
	request.may_stop = request.kind == TERMINAL_TAKE || !signal_is_blocked_or_ignored(task, signal);
	int answer;
	while ((answer = exchange(caller_of(tty), &request)) == -EINTR)
		if (task_block(task, deadline_after(PAUSE_AFTER_STOP)) == -ERESTARTSYS)
			return -ERESTARTSYS;
	return answer;
}

static long caller_read(struct tty *tty, struct io *io)
{
	if (!caller_of(tty)->input)
		return -EIO;
	int error = ask_supervisor(tty, io->task, (struct terminal_request){.kind = TERMINAL_MAY_READ});
	// The task may have lost the foreground while it asked.
	if (!error)
		error = tty_permit_access(tty, io->task, SIGTTIN);
	return error ? error : host_stream_read(caller_of(tty)->input, io);
}

static long caller_write(struct tty *tty, struct io *io)
{
	return caller_of(tty)->output ? host_stream_write(caller_of(tty)->output, io) : -EIO;
}

static uint32_t caller_poll(struct tty *tty)
{
	return host_stream_poll(&caller_of(tty)->streams[0]);
}

static int caller_readable_bytes(struct tty *tty)
{
	struct caller_terminal *caller = caller_of(tty);
	return host_stream_readable_bytes(caller->input ? caller->input : caller->streams);
}

static int query(struct tty *tty, enum lent_operation operation, void *out, size_t size)
{
	struct host_stream *stream = &caller_of(tty)->streams[0];
	struct lent_request request = {operation, .size = size};
	return stream->revoked ? -EIO : (int)host_stream_call(stream, request, out, false);
}

static int caller_get_modes(struct tty *tty, struct terminal_modes *out)
{
	return query(tty, LENT_TERMINAL_MODES, out, sizeof(*out));
}

static int caller_set_modes(struct tty *tty, struct task *task, const struct terminal_modes *modes)
{
	return ask_supervisor(tty, task,
			      (struct terminal_request){.kind = TERMINAL_SET_MODES, .modes = *modes});
}

static int caller_get_size(struct tty *tty, struct winsize *out)
{
	return query(tty, LENT_TERMINAL_SIZE, out, sizeof(*out));
}

static int caller_set_size(struct tty *tty, struct task *task, const struct winsize *size)
{
	return ask_supervisor(tty, task, (struct terminal_request){.kind = TERMINAL_SET_SIZE, .size = *size});
}

static int caller_flush_input(struct tty *tty, struct task *task)
{
	return ask_supervisor(tty, task, (struct terminal_request){.kind = TERMINAL_FLUSH_INPUT});
}

// Its output cannot be suspended from inside, so there is never anything to resume.
static int caller_flow(struct tty *tty, int action)
{
	return action == TCOON ? 0 : -EPERM;
}

static int caller_begin_job_control(struct tty *tty, struct task *task)
{
	int error = caller_of(tty)->taken
			    ? 0
			    : ask_supervisor(tty, task, (struct terminal_request){.kind = TERMINAL_TAKE});
	caller_of(tty)->taken = !error;
	return error;
}

static void caller_release(struct tty *tty)
{
	struct caller_terminal *caller = caller_of(tty);
	for (size_t i = 0; i < ARRAY_SIZE(caller->streams); i++)
		host_stream_close(&caller->streams[i]);
	host_close(&caller->channel);
	mem_free(caller);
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
	.release = caller_release,
};

bool is_caller_terminal(struct stdio *stdio, const struct lent_description *description)
{
	const struct stat *status = &description->status;
	if ((stdio->terminal_channel < 0 && !stdio->terminal) || !description->is_terminal)
		return false;
	// /dev/tty is another name for whichever terminal the caller has.
	if (!stdio->terminal_device || stdio->terminal_device == DEVICE_TTY)
		stdio->terminal_device = status->st_rdev;
	return status->st_rdev == stdio->terminal_device || status->st_rdev == DEVICE_TTY;
}

// Keeps the descriptor if it can do something that the earlier ones cannot.
static void adopt(struct caller_terminal *caller, int *host_fd, int access)
{
	bool reads = access != O_WRONLY && !caller->input, writes = access != O_RDONLY && !caller->output;
	if (!reads && !writes)
		return;
	struct host_stream *stream = &caller->streams[caller->input || caller->output];
	stream->fd = take_fd(host_fd);
	if (reads)
		caller->input = stream;
	if (writes)
		caller->output = stream;
}

static int create(struct stdio *stdio, struct task *owner)
{
	SCOPED_MEM struct caller_terminal *caller = mem_alloc(sizeof(*caller));
	int error = caller ? tty_register(&caller->tty, &caller_driver, owner) : -ENOMEM;
	if (error)
		return error;
	for (size_t i = 0; i < ARRAY_SIZE(caller->streams); i++)
		caller->streams[i] =
			(struct host_stream){.fd = -1, .queue = &caller->tty.queue, .lacks_nowait = true};
	caller->channel = take_fd(&stdio->terminal_channel);
	stdio->terminal = TAKE(caller);
	return 0;
}

int caller_terminal_open(struct stdio *stdio, struct task *task, int host_fd, int flags, struct file **out)
{
	SCOPED_FD int fd = host_fd;
	int error = stdio->terminal ? 0 : create(stdio, task);
	if (error)
		return error;
	adopt(stdio->terminal, &fd, flags & O_ACCMODE);
	return tty_open_by_name(&stdio->terminal->tty, task, flags | O_NOCTTY, out);
}

void caller_terminal_revoke(struct stdio *stdio)
{
	struct caller_terminal *caller = TAKE(stdio->terminal);
	host_close(&stdio->terminal_channel);
	if (!caller)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(caller->streams); i++)
		host_stream_revoke(&caller->streams[i]);
	caller->tty.locked = true;
	tty_detach(&caller->tty);
	tty_put(&caller->tty);
}

// The end of a command hangs up on nobody, so that what it has left in the background lives on.
static void detach_quietly(struct session *session)
{
	tty_detach(session->tty);
}

void stdio_attach_terminal(struct stdio *stdio, struct task *command)
{
	if (!stdio->terminal)
		return;
	tty_attach(&stdio->terminal->tty, command->process);
	process_session(command->process)->leader_exited = detach_quietly;
}

bool stdio_terminal_signal(struct stdio *stdio, int signal)
{
	return stdio->terminal && tty_signal_foreground(&stdio->terminal->tty, signal);
}
