#include "sentry/fs/tty/pty.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>

#include "base/alloc.h"
#include "sentry/fs/pipe/queue_io.h"
#include "sentry/fs/tty/discipline.h"
#include "sentry/fs/tty/ioctl.h"
#include "sentry/fs/tty/job_control.h"

#define READABLE (POLLIN | POLLRDNORM)
#define WRITABLE (POLLOUT | POLLWRNORM)
#define CHUNK (4 * KIB)

struct pty {
	struct tty tty;
	struct file master; // holds the terminal's first reference
	struct wait_queue master_queue;
	struct discipline discipline;
	struct winsize size;
	bool abandoned; // the terminal was open, and no longer is
	bool suspended; // by tcflow
	bool packet_mode;
	uint8_t news; // in packet mode, the TIOCPKT_* bits that the master has yet to read
};

static struct pty *pty_of(struct tty *tty)
{
	return container_of(tty, struct pty, tty);
}

static uint32_t terminal_poll(struct tty *tty)
{
	const struct pty *pty = pty_of(tty);
	const struct discipline *discipline = &pty->discipline;
	const struct terminal_modes *modes = &discipline->modes;
	long needed = modes->local & ICANON || modes->characters[VTIME] ? 0 : modes->characters[VMIN];
	bool writable = !pty->suspended && !discipline->stopped && discipline_output_room(discipline);
	return (discipline_readable(discipline) >= needed ? READABLE : 0) | (writable ? WRITABLE : 0);
}

static uint32_t master_readiness(const struct pty *pty)
{
	return (pty->discipline.output.length ? READABLE : 0) | (pty->news ? READABLE | POLLPRI : 0) |
	       (discipline_input_room(&pty->discipline) ? WRITABLE : 0) | (pty->abandoned ? POLLHUP : 0);
}

// Tells each side of those among `events` that hold for it.
static void wake(struct pty *pty, uint32_t terminal_events, uint32_t master_events)
{
	uint32_t readable = discipline_readable(&pty->discipline) >= 0 ? READABLE : 0;
	terminal_events &= terminal_poll(&pty->tty) | readable;
	master_events &= master_readiness(pty);
	if (terminal_events)
		wait_queue_wake(&pty->tty.queue, terminal_events);
	if (master_events)
		wait_queue_wake(&pty->master_queue, master_events);
}

// `outdated` is the opposite news, which it replaces.
static void announce(struct pty *pty, uint8_t news, uint8_t outdated)
{
	if (!pty->packet_mode)
		return;
	pty->news = (pty->news & ~outdated) | news;
	wake(pty, 0, READABLE | POLLPRI);
}

static void announce_flow(struct pty *pty, bool stopped)
{
	announce(pty, stopped ? TIOCPKT_STOP : TIOCPKT_START, TIOCPKT_STOP | TIOCPKT_START);
}

static bool has_usual_flow_keys(const struct terminal_modes *modes)
{
	return modes->input & IXON && modes->characters[VSTOP] == CSTOP &&
	       modes->characters[VSTART] == CSTART;
}

// ---- The terminal's side

static long terminal_read(struct tty *tty, struct io *io)
{
	struct pty *pty = pty_of(tty);
	long available = discipline_readable(&pty->discipline);
	long copied = available < 0 ? available : queue_peek(&pty->discipline.input, 0, io, available);
	if (copied < 0)
		return copied;
	discipline_consume(&pty->discipline, copied);
	wake(pty, 0, WRITABLE);
	return copied;
}

static long terminal_write(struct tty *tty, struct io *io)
{
	struct pty *pty = pty_of(tty);
	if (!(terminal_poll(tty) & POLLOUT))
		return -EAGAIN;
	uint8_t bytes[CHUNK];
	long size = io_get(io, bytes, sizeof(bytes));
	int error = size < 0 ? (int)size : discipline_transmit(&pty->discipline, bytes, size);
	wake(pty, 0, READABLE);
	return error ? error : size;
}

static int terminal_readable_bytes(struct tty *tty)
{
	return (int)pty_of(tty)->discipline.input.length;
}

static int terminal_get_modes(struct tty *tty, struct terminal_modes *out)
{
	*out = pty_of(tty)->discipline.modes;
	return 0;
}

static int terminal_set_modes(struct tty *tty, struct task *task, const struct terminal_modes *modes)
{
	struct terminal_modes kept = *modes;
	kept.control = (kept.control & ~(CSIZE | PARENB)) | CS8 | CREAD; // a pty has no wire
	if (has_usual_flow_keys(&kept) != has_usual_flow_keys(&pty_of(tty)->discipline.modes))
		announce(pty_of(tty), has_usual_flow_keys(&kept) ? TIOCPKT_DOSTOP : TIOCPKT_NOSTOP,
			 TIOCPKT_DOSTOP | TIOCPKT_NOSTOP);
	discipline_set_modes(&pty_of(tty)->discipline, &kept);
	wake(pty_of(tty), READABLE | WRITABLE, WRITABLE);
	return 0;
}

static int terminal_get_size(struct tty *tty, struct winsize *out)
{
	*out = pty_of(tty)->size;
	return 0;
}

static int terminal_set_size(struct tty *tty, struct task *task, const struct winsize *size)
{
	struct pty *pty = pty_of(tty);
	if (memcmp(&pty->size, size, sizeof(*size)) != 0)
		tty_signal_foreground(tty, SIGWINCH);
	pty->size = *size;
	return 0;
}

static int terminal_flush_input(struct tty *tty, struct task *task)
{
	discipline_flush_input(&pty_of(tty)->discipline);
	announce(pty_of(tty), TIOCPKT_FLUSHREAD, 0);
	wake(pty_of(tty), 0, WRITABLE);
	return 0;
}

static int terminal_flow(struct tty *tty, int action)
{
	struct pty *pty = pty_of(tty);
	uint8_t key = pty->discipline.modes.characters[action == TCIOFF ? VSTOP : VSTART];
	int error = 0;
	if (action == TCOOFF || action == TCOON) {
		pty->suspended = action == TCOOFF;
		announce_flow(pty, pty->suspended);
	} else if (key && discipline_output_room(&pty->discipline)) {
		error = byte_queue_add(&pty->discipline.output, &key, 1);
	}
	wake(pty, WRITABLE, READABLE);
	return error;
}

static void terminal_files_changed(struct tty *tty)
{
	pty_of(tty)->abandoned = !tty->files;
	wake(pty_of(tty), 0, POLLHUP);
}

static void terminal_release(struct tty *tty)
{
	discipline_free(&pty_of(tty)->discipline);
	mem_free(pty_of(tty));
}

static const struct tty_driver pty_driver = {
	.read = terminal_read,
	.write = terminal_write,
	.poll = terminal_poll,
	.readable_bytes = terminal_readable_bytes,
	.get_modes = terminal_get_modes,
	.set_modes = terminal_set_modes,
	.get_size = terminal_get_size,
	.set_size = terminal_set_size,
	.flush_input = terminal_flush_input,
	.flow = terminal_flow,
	.files_changed = terminal_files_changed,
	.release = terminal_release,
};

// ---- The master's side

static struct pty *pty_of_master(struct file *file)
{
	return container_of(file, struct pty, master);
}

static long master_read(struct file *file, struct io *io, off_t *position)
{
	struct pty *pty = pty_of_master(file);
	if (!io_left(io))
		return 0;
	if (!(master_readiness(pty) & POLLIN))
		return pty->abandoned ? -EIO : -EAGAIN;

	// In packet mode a read gives a byte of news, or else a zero and then the output.
	long header = pty->packet_mode ? io_put(io, &pty->news, 1) : 0;
	if (header < 0)
		return header;
	if (pty->news) {
		pty->news = 0;
		return header;
	}
	long copied = queue_drain(&pty->discipline.output, io, SIZE_MAX);
	wake(pty, WRITABLE, 0);
	return copied < 0 ? copied : header + copied;
}

static long master_write(struct file *file, struct io *io, off_t *position)
{
	struct pty *pty = pty_of_master(file);
	bool was_stopped = pty->discipline.stopped;
	long total = 0, size = 0;
	while (io_left(io) && size >= 0) {
		uint8_t keys[CHUNK];
		size_t room = discipline_input_room(&pty->discipline);
		size = room ? io_get(io, keys, min_size(room, sizeof(keys))) : -EAGAIN;
		for (long i = 0; i < size; i++, total++) {
			int signal = discipline_receive(&pty->discipline, keys[i]);
			if (signal)
				tty_signal_foreground(&pty->tty, signal);
		}
	}
	if (pty->discipline.stopped != was_stopped)
		announce_flow(pty, pty->discipline.stopped);
	if (total)
		wake(pty, READABLE | WRITABLE, READABLE);
	return total ? total : size;
}

static uint32_t master_poll(struct file *file, struct task *task)
{
	return master_readiness(pty_of_master(file));
}

static int set_switch(bool *setting, struct task *task, struct uaddr from)
{
	int value;
	if (copy_from_user(task, &value, from, sizeof(value)))
		return -EFAULT;
	*setting = value;
	return 0;
}

static int open_peer(struct pty *pty, struct task *task, int flags)
{
	SCOPED_FILE struct file *file = NULL;
	int error = tty_open_by_name(&pty->tty, task, flags & (O_ACCMODE | O_NOCTTY | O_NONBLOCK), &file);
	return error ? error : fd_install(task, file, flags & O_CLOEXEC);
}

static int flush_screen(struct pty *pty, uint64_t which)
{
	if (which > TCIOFLUSH)
		return -EINVAL;
	if (which != TCOFLUSH)
		byte_queue_clear(&pty->discipline.output);
	wake(pty, WRITABLE, 0);
	return 0;
}

static long master_ioctl(struct file *file, struct task *task, unsigned request, struct uaddr argument)
{
	struct pty *pty = pty_of_master(file);
	switch (request) {
	case TIOCGPTN:
		return ioctl_answer(task, argument, pty->tty.index);
	case TIOCSPTLCK:
		return set_switch(&pty->tty.locked, task, argument);
	case TIOCGPTLCK:
		return ioctl_answer(task, argument, pty->tty.locked);
	case TIOCPKT:
		pty->news = 0;
		return set_switch(&pty->packet_mode, task, argument);
	case TIOCGPKT:
		return ioctl_answer(task, argument, pty->packet_mode);
	case TIOCGPTPEER:
		return open_peer(pty, task, (int)argument.value);
	case FIONREAD:
		return ioctl_answer(task, argument, (int)pty->discipline.output.length);
	case TCFLSH:
		return flush_screen(pty, argument.value);
	case TIOCSCTTY:
	case TIOCSPGRP:
		return tty_ioctl(&pty->tty, task, request, argument);
	case TIOCSIG:
		if (argument.value != SIGINT && argument.value != SIGQUIT && argument.value != SIGTSTP)
			return -EINVAL;
		tty_signal_foreground(&pty->tty, (int)argument.value);
		return 0;
	default:
		return tty_settings_ioctl(&pty->tty, task, request, argument);
	}
}

static void master_describe(struct file *file, struct buffer *out)
{
	buffer_printf(out, "tty-index:\t%d\n", pty_of_master(file)->tty.index);
}

static void master_release(struct file *file)
{
	struct tty *tty = &pty_of_master(file)->tty;
	tty_hang_up(tty);
	tty_put(tty);
}

static const struct file_ops master_ops = {
	.read = master_read,
	.write = master_write,
	.poll = master_poll,
	.ioctl = master_ioctl,
	.describe = master_describe,
	.release = master_release,
};

int pty_open_master(struct task *task, int flags, struct file **out)
{
	SCOPED_MEM struct pty *pty = mem_alloc(sizeof(*pty));
	if (!pty)
		return -ENOMEM;
	int error = tty_register(&pty->tty, &pty_driver, task);
	if (error)
		return error;
	pty->tty.locked = true;
	discipline_init(&pty->discipline);
	file_init(&pty->master, &master_ops, flags);
	pty->master.queue = &pty->master_queue;
	*out = &TAKE(pty)->master;
	return 0;
}
