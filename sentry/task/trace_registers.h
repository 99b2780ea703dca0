// The ptrace requests that read and write a stopped tracee's registers. Private to sentry/task.
#pragma once

#include "sentry/task/tracee.h"

// -EIO for any other request.
MUST_CHECK int trace_registers_request(struct task *tracer, struct tracee *tracee, long request,
				       struct uaddr address, struct uaddr data);
