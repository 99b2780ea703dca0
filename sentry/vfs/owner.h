// Who is signalled about a file (F_SETOWN), and with what (F_SETSIG). With O_ASYNC, the owner is signalled
// whenever the file's queue is woken, so a kind of file need do nothing for it.
#pragma once

#include "sentry/vfs/file.h"

// `owner->pid` may be 0, for nobody.
MUST_CHECK int file_set_owner(struct file *file, struct task *task, const struct f_owner_ex *owner);
struct f_owner_ex file_get_owner(const struct file *file);
// The same, with a process group as a negative number: for F_SETOWN, FIOSETOWN and SIOCSPGRP.
MUST_CHECK int file_set_owner_id(struct file *file, struct task *task, int id);
int file_get_owner_id(const struct file *file);
MUST_CHECK int file_set_signal(struct file *file, int signal);
int file_get_signal(const struct file *file);
// Turns O_ASYNC on or off. Signals name the descriptor `fd`.
MUST_CHECK int file_set_async(struct file *file, int fd, bool on);

// Sends SIGURG, for a socket's urgent data.
void file_signal_urgent(struct file *file);

// ---- For the VFS alone.

// Makes the task's process the owner, unless there is one, and has signals name `fd`.
MUST_CHECK int file_claim(struct file *file, struct task *task, int fd);
// Sends SIGIO, or the chosen signal with `reason`, a POLL_* code.
void file_signal(struct file *file, int reason);
void file_drop_owner(struct file *file);
