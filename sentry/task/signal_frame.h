// Entering a signal handler and coming back from it, through a frame on the workload's stack.
#pragma once

#include "sentry/task/task.h"

// Makes the task run the handler next. `mask` is what sigreturn will restore. Sleeps.
MUST_CHECK int signal_frame_push(struct task *task, const siginfo_t *info, const struct signal_action *action,
				 signal_set mask);
// sigreturn: restores the registers, the mask and the alternate stack from the frame. Sleeps.
MUST_CHECK int signal_frame_pop(struct task *task);
