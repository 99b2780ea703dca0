#include "sentry/fs/event/eventfd.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "base/alloc.h"
#include "sentry/vfs/hooks.h"

#define HIGHEST_COUNT (UINT64_MAX - 1)

struct counter {
	struct file file;
	struct wait_queue queue;
	uint64_t count;
	bool is_semaphore;
};

static struct counter *as_counter(struct file *file)
{
	return container_of(file, struct counter, file);
}

static long counter_read(struct file *file, struct io *io, off_t *position)
{
	struct counter *counter = as_counter(file);
	uint64_t taken = counter->is_semaphore ? 1 : counter->count;
	if (io_left(io) < sizeof(taken))
		return -EINVAL;
	if (!counter->count)
		return -EAGAIN;
	if (io_put(io, &taken, sizeof(taken)) != sizeof(taken))
		return -EFAULT;
	counter->count -= taken;
	wait_queue_wake(&counter->queue, POLLOUT);
	return sizeof(taken);
}

static long counter_write(struct file *file, struct io *io, off_t *position)
{
	struct counter *counter = as_counter(file);
	uint64_t added;
	if (io_left(io) != sizeof(added))
		return -EINVAL;
	if (io_get(io, &added, sizeof(added)) != sizeof(added))
		return -EFAULT;
	if (added > HIGHEST_COUNT - counter->count) {
		io_rewind(io, sizeof(added));
		return added > HIGHEST_COUNT ? -EINVAL : -EAGAIN;
	}
	counter->count += added;
	wait_queue_wake(&counter->queue, POLLIN);
	return sizeof(added);
}

static uint32_t counter_poll(struct file *file, struct task *task)
{
	uint64_t count = as_counter(file)->count;
	return (count ? POLLIN : 0) | (count < HIGHEST_COUNT ? POLLOUT : 0);
}

static void counter_describe(struct file *file, struct buffer *out)
{
	const struct counter *counter = as_counter(file);
	buffer_printf(out, "eventfd-count: %16" PRIx64 "\neventfd-semaphore: %d\n", counter->count,
		      counter->is_semaphore);
}

static void counter_release(struct file *file)
{
	mem_free(as_counter(file));
}

static const struct file_ops counter_ops = {
	.read = counter_read,
	.write = counter_write,
	.poll = counter_poll,
	.seek = file_seek_nowhere,
	.describe = counter_describe,
	.release = counter_release,
};

int eventfd_open(uint32_t count, int flags, struct file **out)
{
	struct counter *counter = mem_alloc(sizeof(*counter));
	if (!counter)
		return -ENOMEM;
	file_init(&counter->file, &counter_ops, O_RDWR | (flags & EFD_NONBLOCK));
	counter->file.queue = &counter->queue;
	counter->count = count;
	counter->is_semaphore = flags & EFD_SEMAPHORE;
	SCOPED_FILE struct file *file = &counter->file;
	int error = file_attach_anonymous(file, "[eventfd]");
	if (!error)
		*out = TAKE(file);
	return error;
}

bool file_is_eventfd(const struct file *file)
{
	return file->ops == &counter_ops;
}

void eventfd_count_one(struct file *file)
{
	struct counter *counter = as_counter(file);
	counter->count += counter->count < HIGHEST_COUNT;
	wait_queue_wake(&counter->queue, POLLIN);
}
