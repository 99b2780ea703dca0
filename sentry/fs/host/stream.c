#include "sentry/fs/host/stream.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/uio.h>

#include "base/alloc.h"
#include "base/host.h"
#include "sentry/account/quota.h"
#include "sentry/fs/host/remote.h"
#include "sentry/fs/pipe/queue_io.h"

#define CHUNK (64 * KIB)

static bool are_remote;

void host_streams_are_remote(void)
{
	are_remote = true;
}

bool host_stream_is_remote(void)
{
	return are_remote;
}

static long call_here(int fd, const struct lent_request *request, void *data, bool may_wait)
{
	if (may_wait)
		host_call_begin();
	long result = lent_perform(fd, request, data);
	if (may_wait)
		host_call_end();
	return result;
}

int host_stream_begin(int fd, struct lent_description *out)
{
	return are_remote ? remote_first_description(fd, out)
			  : (int)lent_perform(fd, &LENT_DESCRIBE_REQUEST, out);
}

long host_stream_call(struct host_stream *stream, struct lent_request request, void *data, bool may_wait)
{
	stream->calls++;
	long result = are_remote ? remote_call(stream, &request, data, may_wait)
				 : call_here(stream->fd, &request, data, may_wait);
	if (--stream->calls == 0 && stream->revoked)
		host_close(&stream->fd);
	return result;
}

static void became_ready(struct host_watch *watch, uint32_t events)
{
	wait_queue_wake(container_of(watch, struct host_stream, watch)->queue, events);
}

// A watch that starts on a ready descriptor is called, so nothing is missed by starting late.
static int watch(struct host_stream *stream)
{
	if (stream->watch.generation || stream->revoked)
		return 0;
	if (are_remote)
		return remote_watch(stream);
	stream->watch.ready = became_ready;
	return host_watch_start(&stream->watch, stream->fd, LENT_EVENTS);
}

static uint32_t host_readiness(struct host_stream *stream)
{
	if (stream->revoked)
		return POLLIN | POLLRDNORM | POLLOUT | POLLWRNORM;
	if (are_remote)
		return remote_readiness(stream);
	return (uint32_t)lent_perform(stream->fd, &(struct lent_request){.operation = LENT_POLL}, NULL);
}

static long move_bytes(struct host_stream *stream, bool writes, struct iovec bytes, int flags)
{
	struct lent_request request = {writes ? LENT_WRITE : LENT_READ, flags, -1, bytes.iov_len};
	return host_stream_call(stream, request, bytes.iov_base, !(flags & RWF_NOWAIT));
}

// Another process may get in between the poll and the call. Then the call waits, but holds up no other task.
static long transfer_if_ready(struct host_stream *stream, bool writes, struct iovec bytes)
{
	if (!(host_readiness(stream) & ((writes ? POLLOUT : POLLIN) | POLLHUP | POLLERR)))
		return -EAGAIN;
	if (writes)
		bytes.iov_len = min_size(bytes.iov_len, PIPE_BUF);
	return move_bytes(stream, writes, bytes, 0);
}

static long transfer(struct host_stream *stream, bool writes, struct iovec bytes)
{
	if (stream->revoked)
		return writes ? (long)bytes.iov_len : 0;
	long moved = -EOPNOTSUPP;
	if (!stream->lacks_nowait)
		moved = move_bytes(stream, writes, bytes, RWF_NOWAIT);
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
	struct lent_request request = {.operation = LENT_READABLE_BYTES};
	int count = stream->revoked ? 0 : (int)host_stream_call(stream, request, NULL, false);
	return count < 0 ? count : count + (int)stream->unread.length;
}

void host_stream_close(struct host_stream *stream)
{
	host_watch_stop(&stream->watch);
	alarm_cancel(&stream->remote.waking);
	byte_queue_clear(&stream->unread);
	host_close(&stream->fd);
}

void host_stream_revoke(struct host_stream *stream)
{
	stream->revoked = true;
	host_watch_stop(&stream->watch);
	if (stream->calls == 0)
		host_close(&stream->fd);
	wait_queue_wake(stream->queue, LENT_EVENTS);
}
