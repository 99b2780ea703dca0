#include "sentry/fs/tty/ioctl.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#include "sentry/fs/tty/job_control.h"
#include "sentry/task/session.h"
#include "sentry/vfs/devices.h"

// The three layouts in which modes travel: struct termio, struct termios and struct termios2.
#define OLD_SIZE sizeof(struct termio)
#define PLAIN_SIZE offsetof(struct terminal_modes, input_speed)
#define FULL_SIZE sizeof(struct terminal_modes)

int ioctl_answer(struct task *task, struct uaddr to, int value)
{
	return value < 0 ? value : copy_to_user(task, to, &value, sizeof(value));
}

static int get_modes(struct tty *tty, struct task *task, struct uaddr to, size_t size)
{
	struct terminal_modes modes;
	int error = tty->driver->get_modes(tty, &modes);
	if (error)
		return error;
	if (size != OLD_SIZE)
		return copy_to_user(task, to, &modes, size);

	struct termio old;
	memset(&old, 0, sizeof(old));
	old.c_iflag = modes.input;
	old.c_oflag = modes.output;
	old.c_cflag = modes.control;
	old.c_lflag = modes.local;
	memcpy(old.c_cc, modes.characters, sizeof(old.c_cc));
	return copy_to_user(task, to, &old, sizeof(old));
}

// Overwrites as much of `modes` as the layout has.
static int modes_from_user(struct task *task, struct terminal_modes *modes, struct uaddr from, size_t size)
{
	if (size != OLD_SIZE)
		return copy_from_user(task, modes, from, size);

	struct termio old;
	if (copy_from_user(task, &old, from, sizeof(old)))
		return -EFAULT;
	const uint32_t high = 0xffff0000;
	modes->input = (modes->input & high) | old.c_iflag;
	modes->output = (modes->output & high) | old.c_oflag;
	modes->control = (modes->control & high) | old.c_cflag;
	modes->local = (modes->local & high) | old.c_lflag;
	memcpy(modes->characters, old.c_cc, sizeof(old.c_cc));
	return 0;
}

// Output is processed as it is written, so there is never any to wait for.
static int set_modes(struct tty *tty, struct task *task, struct uaddr from, size_t size, bool flush)
{
	struct terminal_modes modes;
	int error = tty_permit_access(tty, task, SIGTTOU);
	if (!error)
		error = tty->driver->get_modes(tty, &modes);
	if (!error)
		error = modes_from_user(task, &modes, from, size);
	if (!error && flush)
		error = tty->driver->flush_input(tty, task);
	return error ? error : tty->driver->set_modes(tty, task, &modes);
}

static int get_size(struct tty *tty, struct task *task, struct uaddr to)
{
	struct winsize size;
	int error = tty->driver->get_size(tty, &size);
	return error ? error : copy_to_user(task, to, &size, sizeof(size));
}

static int set_size(struct tty *tty, struct task *task, struct uaddr from)
{
	struct winsize size;
	int error = copy_from_user(task, &size, from, sizeof(size));
	return error ? error : tty->driver->set_size(tty, task, &size);
}

long tty_settings_ioctl(struct tty *tty, struct task *task, unsigned request, struct uaddr argument)
{
	switch (request) {
	case TCGETA:
		return get_modes(tty, task, argument, OLD_SIZE);
	case TCGETS:
		return get_modes(tty, task, argument, PLAIN_SIZE);
	case TERMINAL_GET_MODES2:
		return get_modes(tty, task, argument, FULL_SIZE);
	case TCSETA:
	case TCSETAW:
	case TCSETAF:
		return set_modes(tty, task, argument, OLD_SIZE, request == TCSETAF);
	case TCSETS:
	case TCSETSW:
	case TCSETSF:
		return set_modes(tty, task, argument, PLAIN_SIZE, request == TCSETSF);
	case TERMINAL_SET_MODES2:
	case TERMINAL_DRAIN_SET_MODES2:
	case TERMINAL_FLUSH_SET_MODES2:
		return set_modes(tty, task, argument, FULL_SIZE, request == TERMINAL_FLUSH_SET_MODES2);
	case TIOCGWINSZ:
		return get_size(tty, task, argument);
	case TIOCSWINSZ:
		return set_size(tty, task, argument);
	case TIOCGPGRP:
		return ioctl_answer(task, argument, tty->foreground ? tty->foreground->id : 0);
	case TIOCGSID:
		return ioctl_answer(task, argument, tty->session ? tty->session->id : -ENOTTY);
	case TIOCGDEV:
		return ioctl_answer(task, argument, DEVICE_FIRST_PTS + tty->index);
	case TIOCGETD:
		return ioctl_answer(task, argument, N_TTY);
	case TIOCOUTQ:
		return ioctl_answer(task, argument, 0);
	case TCSBRK:
	case TCSBRKP:
		return tty_permit_access(tty, task, SIGTTOU);
	case TIOCSTI:
		return -EIO; // as on a kernel built without it
	default:
		return -ENOTTY;
	}
}

static int flush(struct tty *tty, struct task *task, uint64_t which)
{
	int error = tty_permit_access(tty, task, SIGTTOU);
	if (error || which == TCOFLUSH)
		return error;
	return which == TCIFLUSH || which == TCIOFLUSH ? tty->driver->flush_input(tty, task) : -EINVAL;
}

static int flow(struct tty *tty, struct task *task, uint64_t action)
{
	int error = tty_permit_access(tty, task, SIGTTOU);
	if (error)
		return error;
	if (action > TCION)
		return -EINVAL;
	return tty->driver->flow(tty, (int)action);
}

static int set_foreground(struct tty *tty, struct task *task, struct uaddr from)
{
	pid_t group_id;
	int error = copy_from_user(task, &group_id, from, sizeof(group_id));
	return error ? error : tty_set_foreground(tty, task, group_id);
}

long tty_ioctl(struct tty *tty, struct task *task, unsigned request, struct uaddr argument)
{
	switch (request) {
	case FIONREAD:
		return ioctl_answer(task, argument, tty->driver->readable_bytes(tty));
	case TCFLSH:
		return flush(tty, task, argument.value);
	case TCXONC:
		return flow(tty, task, argument.value);
	case TIOCSCTTY:
		return tty_acquire(tty, task, argument.value == 1);
	case TIOCNOTTY:
		return tty_give_up(tty, task);
	case TIOCSPGRP:
		return set_foreground(tty, task, argument);
	case TIOCEXCL:
	case TIOCNXCL:
		tty->exclusive = request == TIOCEXCL;
		return 0;
	case TIOCGEXCL:
		return ioctl_answer(task, argument, tty->exclusive);
	case TIOCGPGRP:
	case TIOCGSID:
		if (tty_controlling(task) != tty)
			return -ENOTTY;
		FALLTHROUGH;
	default:
		return tty_settings_ioctl(tty, task, request, argument);
	}
}
