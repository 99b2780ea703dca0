// Times as the workload passes them. Readers give 0, -EFAULT, or -EINVAL for a negative or malformed value.
// Values too large for nanoseconds become NEVER.
#pragma once

#include <sys/time.h>

#include "base/clock.h"
#include "sentry/mm/user.h"

MUST_CHECK int timespec_to_nanos(struct timespec time, nanos *out);
MUST_CHECK int timeval_to_nanos(struct timeval time, nanos *out);
struct timeval nanos_to_timeval(nanos time);

MUST_CHECK int timespec_from_user(struct task *task, struct uaddr from, nanos *out);
MUST_CHECK int timespec_to_user(struct task *task, struct uaddr to, nanos time);
MUST_CHECK int timeval_from_user(struct task *task, struct uaddr from, nanos *out);
MUST_CHECK int timeval_to_user(struct task *task, struct uaddr to, nanos time);

// A timespec that counts from now, as a deadline. A null address gives NEVER.
MUST_CHECK int deadline_from_user_timeout(struct task *task, struct uaddr from, nanos *deadline);
// A timespec that is a moment on CLOCK_REALTIME or CLOCK_MONOTONIC, as a deadline. A null address gives
// NEVER.
MUST_CHECK int deadline_from_user_moment(struct task *task, struct uaddr from, clockid_t clock,
					 nanos *deadline);
// The deadline at which a host clock will read `moment`.
nanos deadline_from_moment(clockid_t clock, nanos moment);
// Never negative.
nanos deadline_left(nanos deadline);
