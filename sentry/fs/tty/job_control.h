// Controlling terminals: which session has one, which group is in its foreground, and what happens to the
// others. Nothing here sleeps but tty_set_foreground.
#pragma once

#include "sentry/fs/tty/tty.h"

struct process;

// Makes it the terminal of the process's session, with the process's group in the foreground.
void tty_attach(struct tty *tty, struct process *process);
// Takes it from its session, if it has one, with no signal. May free the terminal.
void tty_detach(struct tty *tty);
// False if no process is in the foreground.
bool tty_signal_foreground(struct tty *tty, int signal);
// The other side is gone for good.
void tty_hang_up(struct tty *tty);

bool tty_is_in_background(const struct tty *tty, const struct task *task);
// For a read (SIGTTIN) or a change (SIGTTOU). From the background it stops the task's group and gives
// -ERESTARTSYS, or gives -EIO if nobody would continue it.
MUST_CHECK int tty_permit_access(struct tty *tty, struct task *task, int signal);

// TIOCSCTTY, TIOCNOTTY and TIOCSPGRP.
MUST_CHECK int tty_acquire(struct tty *tty, struct task *task, bool steal);
MUST_CHECK int tty_give_up(struct tty *tty, struct task *task);
MUST_CHECK int tty_set_foreground(struct tty *tty, struct task *task, pid_t group_id);
