#include "sentry/fs/host/stream.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/host.h"
#include "sentry/account/quota.h"
#include "sentry/fs/pipe/queue_io.h"

#define CHUNK (64 * KIB)
#define ALL_EVENTS (POLLIN | POLLRDNORM | POLLOUT | POLLWRNORM | POLLRDHUP)

static void became_ready(struct host_watch *watch, uint32_t events)
{
	wait_queue_wake(container_of(watch, struct host_stream, watch)->queue, events);
}

// A watch that starts on a ready descriptor is called, so nothing is missed by starting late.
static int watch(struct host_stream *stream)
{
	if (stream->watch.generation || stream->revoked)
		return 0;
	stream->watch.ready = became_ready;
	return host_watch_start(&stream->watch, stream->fd, ALL_EVENTS);
}

static uint32_t host_readiness(const struct host_stream *stream)
{
	if (stream->revoked)
		return POLLIN | POLLRDNORM | POLLOUT | POLLWRNORM;
	struct pollfd request = {.fd = stream->fd, .events = ALL_EVENTS};
	return poll(&request, 1, 0) > 0 ? (uint16_t)request.revents : 0;
}

// Another process may get in between the poll and the call. Then the call waits, but holds up no other task.
static long transfer_if_ready(struct host_stream *stream, bool writes, struct iovec bytes)
{
	if (!(host_readiness(stream) & ((writes ? POLLOUT : POLLIN) | POLLHUP | POLLERR)))
		return -EAGAIN;
	stream->calls++;
	host_call_begin();
	long moved = host_result(writes ? write(stream->fd, bytes.iov_base, min_size(bytes.iov_len, PIPE_BUF))
					: read(stream->fd, bytes.iov_base, bytes.iov_len));
	host_call_end();
	if (--stream->calls == 0 && stream->revoked)
		host_close(&stream->fd);
	return moved;
}

static long transfer(struct host_stream *stream, bool writes, struct iovec bytes)
{
	if (stream->revoked)
		return writes ? (long)bytes.iov_len : 0;
	long moved = -EOPNOTSUPP;
	if (!stream->lacks_nowait)
		moved = host_result((writes ? pwritev2 : preadv2)(stream->fd, &bytes, 1, -1, RWF_NOWAIT));
	if (moved == -EOPNOTSUPP) {
		stream->lacks_nowait = true;
		moved = transfer_if_ready(stream, writes, bytes);
	}
	if (moved != -EAGAIN && moved != -EINTR)
		return moved;
	int error = watch(stream);
	return error ? error : -EAGAIN;
}

long host_stream_read(struct host_stream *stream, struct io *io)
{
	if (stream->unread.length || !io_left(io))
		return queue_drain(&stream->unread, io, SIZE_MAX);
	size_t size = min_size(io_left(io), CHUNK);
	SCOPED_MEM char *bytes = mem_alloc_raw(size);
	if (!bytes)
		return -ENOMEM;
	long got = transfer(stream, false, (struct iovec){bytes, size});
	if (got <= 0)
		return got;

	long copied = io_put(io, bytes, got);
	size_t taken = max_i64(copied, 0);
	int error = byte_queue_add(&stream->unread, bytes + taken, got - taken);
	return error ? error : copied;
}

static long write_chunk(void *context, struct io *io)
{
	struct host_stream *stream = context;
	size_t size = min_size(io_left(io), stream->lacks_nowait ? PIPE_BUF : CHUNK);
	if (!size)
		return 0;
	SCOPED_MEM char *bytes = mem_alloc_raw(size);
	if (!bytes)
		return -ENOMEM;
	long got = io_get(io, bytes, size);
	if (got < 0)
		return got;
	long written = transfer(stream, true, (struct iovec){bytes, got});
	io_rewind(io, got - max_i64(written, 0));
	return written;
}

long host_stream_write(struct host_stream *stream, struct io *io)
{
	return quota_output(io, write_chunk, stream);
}

uint32_t host_stream_poll(struct host_stream *stream)
{
	if (watch(stream))
		return POLLERR;
	return host_readiness(stream) | (stream->unread.length ? POLLIN | POLLRDNORM : 0);
}

int host_stream_readable_bytes(struct host_stream *stream)
{
	int count = 0;
	int error = stream->revoked ? 0 : (int)host_result(ioctl(stream->fd, FIONREAD, &count));
	return error ? error : count + (int)stream->unread.length;
}

void host_stream_close(struct host_stream *stream)
{
	host_watch_stop(&stream->watch);
	byte_queue_clear(&stream->unread);
	host_close(&stream->fd);
}

void host_stream_revoke(struct host_stream *stream)
{
	stream->revoked = true;
	host_watch_stop(&stream->watch);
	if (stream->calls == 0)
		host_close(&stream->fd);
	wait_queue_wake(stream->queue, ALL_EVENTS);
}
