// The caller's terminal, as the driver of a terminal inside. The host's line discipline stays in charge of
// it, so nothing is read ahead and its modes change only when the workload changes them.
#pragma once

#include "sentry/fs/host/lent.h"
#include "sentry/fs/host/stdio.h"

// Whether the descriptor is that terminal. The first terminal that is asked about becomes it.
bool is_caller_terminal(struct stdio *stdio, const struct lent_description *description);
// Takes over `host_fd`, whose status flags are `flags`.
MUST_CHECK int caller_terminal_open(struct stdio *stdio, struct task *task, int host_fd, int flags,
				    struct file **out);
// The terminal's part of stdio_revoke.
void caller_terminal_revoke(struct stdio *stdio);
