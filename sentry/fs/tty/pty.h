// Ptys: a terminal whose keyboard and screen are another file, the master.
#pragma once

#include "sentry/vfs/file.h"

// Opens /dev/ptmx: makes a terminal, which is hung up when the master is closed.
MUST_CHECK int pty_open_master(struct task *task, int flags, struct file **out);
