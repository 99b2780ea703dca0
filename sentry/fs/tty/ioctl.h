// The terminal ioctls. Only those listed in ioctl.c exist, and none is passed on to the host as it came. In
// particular, nothing can type into a terminal (TIOCSTI) or reach a console (TIOCLINUX).
#pragma once

#include "sentry/fs/tty/tty.h"

MUST_CHECK long tty_ioctl(struct tty *tty, struct task *task, unsigned request, struct uaddr argument);
// Those that act on the terminal from a pty's master too: the modes, the size, and asking for its job.
MUST_CHECK long tty_settings_ioctl(struct tty *tty, struct task *task, unsigned request,
				   struct uaddr argument);
// Copies out an int, or gives it back if it is a negative errno.
MUST_CHECK int ioctl_answer(struct task *task, struct uaddr to, int value);
