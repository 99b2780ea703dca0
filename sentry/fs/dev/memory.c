#include "sentry/fs/dev/memory.h"

#include <errno.h>
#include <linux/random.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/host.h"
#include "sentry/task/signal.h"
#include "sentry/vfs/devices.h"

#define CHUNK (64 * KIB)

static long put_zeros(struct io *io)
{
	static char zeros[CHUNK]; // not const, so that it takes no room in the program file
	return io_put(io, zeros, sizeof(zeros));
}

static long put_random(struct io *io)
{
	char bytes[4 * KIB];
	long got = host_result(syscall(SYS_getrandom, bytes, min_size(sizeof(bytes), io_left(io)), 0));
	return got < 0 ? got : io_put(io, bytes, got);
}

// A read may be huge, so it lets others run and gives way to a signal.
static long fill(struct io *io, long (*put)(struct io *))
{
	long total = 0, since_pause = 0;
	while (io_left(io)) {
		long copied = put(io);
		if (copied < 0)
			return total ? total : copied;
		total += copied;
		since_pause += copied;
		if (since_pause < (long)MIB)
			continue;
		since_pause = 0;
		fiber_yield();
		if (signal_pending(io->task))
			break;
	}
	return total;
}

static long read_nothing(struct file *file, struct io *io, off_t *position)
{
	return 0;
}

static long read_zeros(struct file *file, struct io *io, off_t *position)
{
	return fill(io, put_zeros);
}

static long read_random(struct file *file, struct io *io, off_t *position)
{
	return fill(io, put_random);
}

static long discard(struct file *file, struct io *io, off_t *position)
{
	size_t size = io_left(io);
	io_limit(io, 0);
	return (long)size;
}

static long refuse(struct file *file, struct io *io, off_t *position)
{
	return -ENOSPC;
}

static int map_zeros(struct file *file, int protection, bool shared, struct mapping_source *out)
{
	*out = (struct mapping_source){.host_fd = -1, .may_write_shared = true};
	return 0;
}

static uint32_t random_poll(struct file *file, struct task *task)
{
	return POLLIN | POLLRDNORM;
}

static long random_ioctl(struct file *file, struct task *task, unsigned request, struct uaddr argument)
{
	const int bits = ENTROPY_BITS;
	if (request == RNDGETENTCNT)
		return copy_to_user(task, argument, &bits, sizeof(bits));
	return _IOC_TYPE(request) == _IOC_TYPE(RNDGETENTCNT) ? -EPERM : -EINVAL;
}

static void release(struct file *file)
{
	mem_free(file);
}

#define COMMON_OPS .seek = file_seek_nowhere, .release = release, .positioned = true

static const struct {
	dev_t device;
	struct file_ops ops;
} devices[] = {
	{DEVICE_NULL, {COMMON_OPS, .read = read_nothing, .write = discard}},
	{DEVICE_ZERO, {COMMON_OPS, .read = read_zeros, .write = discard, .mmap = map_zeros}},
	{DEVICE_FULL, {COMMON_OPS, .read = read_zeros, .write = refuse}},
	{DEVICE_RANDOM,
	 {COMMON_OPS, .read = read_random, .write = discard, .ioctl = random_ioctl, .poll = random_poll}},
	{DEVICE_URANDOM, {COMMON_OPS, .read = read_random, .write = discard, .ioctl = random_ioctl}},
};

int memory_device_open(dev_t device, int flags, struct file **out)
{
	for (size_t i = 0; i < ARRAY_SIZE(devices); i++) {
		if (devices[i].device != device)
			continue;
		struct file *file = mem_alloc(sizeof(*file));
		if (!file)
			return -ENOMEM;
		file_init(file, &devices[i].ops, flags);
		*out = file;
		return 0;
	}
	return -ENXIO;
}
