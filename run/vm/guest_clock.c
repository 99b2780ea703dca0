#include "run/vm/guest_clock.h"

#define CHECK_INTERVAL (10 * SECOND)
// A step back is worse than this.
#define LEAD_ALLOWED (100 * MILLISECOND)

void guest_clock_check(struct guest_clock *clock, struct mux *mux)
{
	if (clock->asked_at && clock_now() - clock->asked_at < CHECK_INTERVAL)
		return;
	clock->asked_at = clock_now();
	message_say(mux, MESSAGE_TIME, NULL, 0);
}

// The host read its clock at some moment since we asked. The clock is stepped only if it lies outside what
// that allows.
void guest_clock_take_answer(struct guest_clock *clock, nanos host_time)
{
	nanos ours = clock_read(CLOCK_REALTIME), latest = host_time + (clock_now() - clock->asked_at);
	if (clock->is_set && ours >= host_time && ours <= latest + LEAD_ALLOWED)
		return;
	struct timespec time = nanos_to_timespec(latest);
	clock->is_set = clock_settime(CLOCK_REALTIME, &time) == 0;
}
