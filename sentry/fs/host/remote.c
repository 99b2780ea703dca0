#include "sentry/fs/host/remote.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "base/host.h"

// The data of a reply goes straight to its place, and a bell has none.
static long await_reply(int fd, struct iovec place, uint32_t *bells)
{
	struct lent_reply reply;
	struct iovec in[] = {{&reply, sizeof reply}, place};
	long got;
	do {
		got = host_result(recvmsg(fd, &(struct msghdr){.msg_iov = in, .msg_iovlen = 2}, 0));
		if (got >= (long)sizeof reply && !reply.bell)
			return reply.result;
		if (got >= (long)sizeof reply)
			*bells |= (uint32_t)reply.bell;
	} while (got > 0 || got == -EINTR);
	return -EIO;
}

static long exchange(int fd, const struct lent_request *request, void *data, uint32_t *bells)
{
	bool writes = request->operation == LENT_WRITE;
	struct iovec out[] = {{(void *)request, sizeof *request}, {data, writes ? request->size : 0}};
	long sent;
	do
		sent = host_result(
			sendmsg(fd, &(struct msghdr){.msg_iov = out, .msg_iovlen = 2}, MSG_NOSIGNAL));
	while (sent == -EINTR);
	return sent > 0 ? await_reply(fd, (struct iovec){data, writes ? 0 : request->size}, bells) : -EIO;
}

int remote_first_description(int fd, struct lent_description *out)
{
	return (int)await_reply(fd, (struct iovec){out, sizeof *out}, &(uint32_t){0});
}

static void wake_waiters(struct alarm *alarm)
{
	struct host_stream *stream = container_of(alarm, struct host_stream, remote.waking);
	uint32_t events = stream->remote.bells;
	stream->remote.bells = 0;
	wait_queue_wake(stream->queue, events);
}

// The waiters are woken later, since this may be one of them that polls.
static void take_bells(struct host_stream *stream)
{
	struct lent_reply bell;
	while (stream->watch.generation && recv(stream->fd, &bell, sizeof bell, MSG_DONTWAIT) == sizeof bell)
		stream->remote.bells |= (uint32_t)bell.bell;
	stream->remote.waking.ring = wake_waiters;
	if (stream->remote.bells && !stream->remote.waking.armed)
		alarm_set(&stream->remote.waking, clock_now());
}

static long call_once(struct host_stream *stream, const struct lent_request *request, void *data,
		      bool may_wait)
{
	uint32_t bells = 0;
	int fd = stream->fd;
	stream->remote.is_busy = true;
	if (may_wait)
		host_call_begin();
	long result = exchange(fd, request, data, &bells);
	if (may_wait)
		host_call_end();
	stream->remote.is_busy = false;
	stream->remote.bells |= bells;
	take_bells(stream);
	return result;
}

// A file gives all that is asked of it, which may take several packets.
static long call_in_pieces(struct host_stream *stream, struct lent_request request, char *data, bool may_wait)
{
	size_t size = request.size, done = 0;
	for (;;) {
		request.size = min_size(size - done, LENT_MAX_DATA);
		long moved = call_once(stream, &request, data + done, may_wait);
		if (moved < 0)
			return done ? (long)done : moved;
		done += (size_t)moved;
		request.offset += request.offset < 0 ? 0 : moved;
		if ((size_t)moved < request.size || done == size)
			return (long)done;
	}
}

static int start_watching(struct host_stream *stream)
{
	stream->remote.is_watched = true;
	return (int)call_once(stream, &(struct lent_request){.operation = LENT_WATCH}, NULL, false);
}

long remote_call(struct host_stream *stream, const struct lent_request *request, void *data, bool may_wait)
{
	fiber_mutex_lock(&stream->remote.calling);
	long result = request->size > LENT_MAX_DATA ? call_in_pieces(stream, *request, data, may_wait)
						    : call_once(stream, request, data, may_wait);
	if (stream->watch.generation && !stream->remote.is_watched)
		start_watching(stream);
	fiber_mutex_unlock(&stream->remote.calling);
	return result;
}

// Whoever is told that nothing is ready, because a call is under way, is woken when that has ended.
uint32_t remote_readiness(struct host_stream *stream)
{
	if (stream->remote.is_busy) {
		stream->remote.bells |= LENT_EVENTS;
		return 0;
	}
	long events = call_once(stream, &(struct lent_request){.operation = LENT_POLL}, NULL, false);
	return events < 0 ? POLLERR : (uint32_t)events;
}

static void has_packet(struct host_watch *watch, uint32_t events)
{
	struct host_stream *stream = container_of(watch, struct host_stream, watch);
	if (!stream->remote.is_busy)
		take_bells(stream);
}

int remote_watch(struct host_stream *stream)
{
	stream->watch.ready = has_packet;
	int error = host_watch_start(&stream->watch, stream->fd, EPOLLIN);
	return error < 0 || stream->remote.is_busy ? error : start_watching(stream);
}
