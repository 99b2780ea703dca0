// Sleeping on a clock. A sleep that a stop interrupts goes on to the same end.
#pragma once

#include "base/clock.h"
#include "sentry/mm/user.h"

// Until the clock reads `moment`.
long sleep_until(struct task *task, clockid_t id, nanos moment);
// If a signal cuts it short, the time left goes to `remainder`, unless that is null.
long sleep_for(struct task *task, clockid_t id, nanos duration, struct uaddr remainder);
