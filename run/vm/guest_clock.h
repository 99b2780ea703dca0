// In the guest: keeps the time of day at the host's, and never behind it, so that no file of the host's seems
// to come from the future.
#pragma once

#include "run/vm/messages.h"

// Zeroed at first.
struct guest_clock {
	nanos asked_at;
	bool is_set;
};

// Asks the host, unless that was done lately. It needs no timer: an idle guest asks when it next wakes.
void guest_clock_check(struct guest_clock *clock, struct mux *mux);
void guest_clock_take_answer(struct guest_clock *clock, nanos host_time);
