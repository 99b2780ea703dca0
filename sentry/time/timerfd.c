#include "sentry/time/timerfd.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/timerfd.h>

#include "base/alloc.h"

struct timerfd {
	struct file file;
	struct timer timer;
	struct wait_queue queue;
	bool absolute;
};

static struct timerfd *timerfd_of(struct file *file)
{
	return container_of(file, struct timerfd, file);
}

static void wake_readers(struct timer *timer)
{
	wait_queue_wake(&container_of(timer, struct timerfd, timer)->queue, POLLIN);
}

static long timerfd_read(struct file *file, struct io *io, off_t *position)
{
	if (io_left(io) < sizeof(uint64_t))
		return -EINVAL;
	uint64_t expiries = timer_forward(&timerfd_of(file)->timer, 0);
	return expiries ? io_put(io, &expiries, sizeof(expiries)) : -EAGAIN;
}

static uint32_t timerfd_poll(struct file *file, struct task *task)
{
	return timerfd_of(file)->timer.fired ? POLLIN : 0;
}

static void timerfd_describe(struct file *file, struct buffer *out)
{
	const struct timerfd *timerfd = timerfd_of(file);
	struct timer_setting setting = timer_get(&timerfd->timer, clock_sample(&timerfd->timer.clock));
	buffer_printf(out, "clockid: %d\nticks: %d\nsettime flags: 0%o\n", timerfd->timer.clock.host,
		      timerfd->timer.fired, timerfd->absolute ? TFD_TIMER_ABSTIME : 0);
	buffer_printf(out, "it_value: (%" PRId64 ", %" PRId64 ")\n", setting.value / SECOND,
		      setting.value % SECOND);
	buffer_printf(out, "it_interval: (%" PRId64 ", %" PRId64 ")\n", setting.interval / SECOND,
		      setting.interval % SECOND);
}

static void timerfd_release(struct file *file)
{
	timer_destroy(&timerfd_of(file)->timer);
	mem_free(timerfd_of(file));
}

static const struct file_ops timerfd_ops = {
	.read = timerfd_read,
	.poll = timerfd_poll,
	.seek = file_seek_nowhere,
	.describe = timerfd_describe,
	.release = timerfd_release,
};

int timerfd_open(clockid_t clock, int flags, struct file **out)
{
	if (clock == CLOCK_REALTIME_ALARM || clock == CLOCK_BOOTTIME_ALARM)
		return -EPERM;
	if (clock != CLOCK_REALTIME && clock != CLOCK_MONOTONIC && clock != CLOCK_BOOTTIME)
		return -EINVAL;
	struct timerfd *timerfd = mem_alloc(sizeof(*timerfd));
	if (!timerfd)
		return -ENOMEM;
	timerfd->timer.clock.host = clock;
	timerfd->timer.fire = wake_readers;
	SCOPED_FILE struct file *file = &timerfd->file;
	file_init(file, &timerfd_ops, O_RDWR | flags);
	file->queue = &timerfd->queue;
	int error = file_attach_anonymous(file, "[timerfd]");
	if (!error)
		*out = TAKE(file);
	return error;
}

int timerfd_exchange(struct file *file, const struct timer_setting *setting, bool absolute,
		     struct timer_setting *old)
{
	if (file->ops != &timerfd_ops)
		return -EINVAL;
	struct timerfd *timerfd = timerfd_of(file);
	nanos now = clock_sample(&timerfd->timer.clock);
	*old = timer_get(&timerfd->timer, now);
	if (setting) {
		timerfd->absolute = absolute;
		timer_set(&timerfd->timer, *setting, absolute, now);
	}
	return 0;
}
