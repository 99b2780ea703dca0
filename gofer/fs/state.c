#include "gofer/fs/state.h"

#include <unistd.h>

#include "base/clock.h"

// File times move in ticks of the host's clock, and on some file systems in steps of two seconds.
#define FINE_STEP (30 * MILLISECOND)
#define COARSE_STEP (2 * SECOND + FINE_STEP)
// A small file comes whole with its opening, and of any other as much as a program's headers take.
#define MAX_WHOLE_SIZE (64 * KIB)
#define START_SIZE (2 * KIB)

static bool is_recent(struct fs_time changed)
{
	nanos step = changed.nanoseconds ? FINE_STEP : COARSE_STEP;
	nanos at = nanos_from_timespec(fs_time_to_timespec(changed)), now = clock_read(CLOCK_REALTIME);
	return at > now - step && at < now + step;
}

int state_begin(int fd, struct fs_state *state)
{
	*state = (struct fs_state){0};
	int error = fs_attributes_of(fd, &state->before);
	state->is_recent = !error && is_recent(state->before.changed);
	return error;
}

int state_end(int fd, struct fs_state *state)
{
	int error = fs_attributes_of(fd, &state->after);
	state->is_recent |= state->after.changed.seconds != state->before.changed.seconds ||
			    state->after.changed.nanoseconds != state->before.changed.nanoseconds;
	return error;
}

int state_add_opened(int fd, bool with_start, struct buffer *reply)
{
	struct fs_state state;
	int error = state_begin(fd, &state);
	if (error)
		return error;
	SCOPED_BUFFER struct buffer start = {0};
	size_t size = state.before.size < MAX_WHOLE_SIZE ? MAX_WHOLE_SIZE : START_SIZE;
	void *room = with_start ? buffer_extend(&start, size) : NULL;
	ssize_t got = room ? pread(fd, room, size, 0) : -1;
	error = state_end(fd, &state);
	buffer_add(reply, &state, sizeof state);
	buffer_add_u8(reply, got >= 0);
	buffer_add_u8(reply, got >= 0 && (size_t)got < size);
	if (got > 0)
		buffer_add(reply, room, (size_t)got);
	return error;
}
