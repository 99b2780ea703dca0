// The line of a mux: frames in and out.
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/host.h"
#include "base/log.h"
#include "platform/vm/mux_frame.h"

#define INCOMING_SIZE (sizeof(struct mux_header) + MUX_MAX_BODY)
#define CONGESTED_AT (256 * KIB)
// A virtio port gives a page at a time.
#define READS_PER_TURN 32
#define SHORT_READ (4 * KIB)
#define EVENTS_PER_TURN 64
// Streams are numbered from 1.
#define LINE 0

static int watch_line(struct mux *mux, int operation)
{
	struct epoll_event event = {EPOLLIN | (mux->awaits_room ? EPOLLOUT : 0), {.u32 = LINE}};
	return (int)host_result(epoll_ctl(mux->events, operation, mux->line, &event));
}

int mux_start(struct mux *mux)
{
	mux->events = (int)host_result(epoll_create1(EPOLL_CLOEXEC));
	mux->incoming = mem_alloc_raw(INCOMING_SIZE);
	mux->scratch = mem_alloc_raw(MUX_MAX_BODY);
	if (!mux->incoming || !mux->scratch)
		return -ENOMEM;
	return mux->events < 0 ? mux->events : watch_line(mux, EPOLL_CTL_ADD);
}

void mux_stop(struct mux *mux)
{
	mux_streams_close(mux);
	byte_queue_clear(&mux->outgoing);
	mem_free(TAKE(mux->incoming));
	mem_free(TAKE(mux->scratch));
	host_close(&mux->events);
}

void mux_put(struct mux *mux, struct mux_header header, struct cursor head, struct cursor rest)
{
	ASSERT(head.left + rest.left <= MUX_MAX_BODY);
	header.length = (uint32_t)(head.left + rest.left);
	if (byte_queue_add(&mux->outgoing, &header, sizeof header) < 0 ||
	    byte_queue_add(&mux->outgoing, head.at, head.left) < 0 ||
	    byte_queue_add(&mux->outgoing, rest.at, rest.left) < 0)
		mux->error = -ENOMEM;
}

void mux_say(struct mux *mux, struct cursor head, struct cursor rest, struct mux_socket socket)
{
	struct mux_header header = {.kind = MUX_MESSAGE};
	mux_stream_offer(mux, socket, &header);
	mux_put(mux, header, head, rest);
}

bool mux_is_congested(const struct mux *mux)
{
	return mux->outgoing.length >= CONGESTED_AT;
}

bool mux_is_drained(const struct mux *mux)
{
	return mux->streams.count == 0 && mux->outgoing.length == 0;
}

static int take_frame(struct mux *mux, const struct mux_header *header, struct cursor body)
{
	SCOPED_FD int descriptor = -1;
	if (header->kind <= MUX_DATA && header->value) {
		descriptor = mux->is_guest ? mux_stream_accept(mux, header) : -EPROTO;
		if (descriptor < 0)
			return descriptor;
	}
	return header->kind == MUX_MESSAGE ? mux->hear(mux, body, &descriptor)
					   : mux_stream_receive(mux, header, body, &descriptor);
}

static int take_frames(struct mux *mux)
{
	struct cursor rest = cursor_over(mux->incoming, mux->incoming_length);
	while (rest.left >= sizeof(struct mux_header)) {
		struct cursor frame = rest;
		struct mux_header header;
		cursor_copy(&frame, &header, sizeof header);
		if (header.length > MUX_MAX_BODY || header.kind > MUX_CLOSE)
			return -EPROTO;
		const void *body = cursor_take(&frame, header.length);
		if (!body)
			break;
		int error = take_frame(mux, &header, cursor_over(body, header.length));
		if (error < 0)
			return error;
		rest = frame;
	}
	if (rest.left < mux->incoming_length)
		memmove(mux->incoming, rest.at, rest.left);
	mux->incoming_length = rest.left;
	return 0;
}

static int read_line(struct mux *mux)
{
	for (int i = 0; i < READS_PER_TURN; i++) {
		long got = host_result(read(mux->line, mux->incoming + mux->incoming_length,
					    INCOMING_SIZE - mux->incoming_length));
		if (got == -EAGAIN || got == -EINTR)
			break;
		if (got <= 0)
			return got == 0 || got == -ECONNRESET ? -EPIPE : (int)got;
		mux->incoming_length += (size_t)got;
		int error = take_frames(mux);
		if (error < 0 || (size_t)got < SHORT_READ)
			return error;
	}
	return 0;
}

static int write_line(struct mux *mux)
{
	while (mux->outgoing.length) {
		long sent =
			host_result(write(mux->line, byte_queue_front(&mux->outgoing), mux->outgoing.length));
		if (sent == -EAGAIN || sent == -EINTR)
			break;
		if (sent < 0)
			return sent == -ECONNRESET ? -EPIPE : (int)sent;
		byte_queue_drop(&mux->outgoing, (size_t)sent);
	}
	if (mux->awaits_room == (mux->outgoing.length > 0))
		return 0;
	mux->awaits_room = !mux->awaits_room;
	return watch_line(mux, EPOLL_CTL_MOD);
}

static void keep_error(struct mux *mux, int error)
{
	if (!mux->error)
		mux->error = error;
}

int mux_turn(struct mux *mux)
{
	struct epoll_event events[EVENTS_PER_TURN];
	int count = epoll_wait(mux->events, events, EVENTS_PER_TURN, 0);
	for (int i = 0; i < count && !mux->error; i++) {
		if (events[i].data.u32 != LINE)
			mux_stream_notice(mux, events[i].data.u32, events[i].events);
		else if (events[i].events != EPOLLOUT)
			keep_error(mux, read_line(mux));
	}
	if (!mux->error)
		mux_streams_serve(mux);
	if (!mux->error)
		keep_error(mux, write_line(mux));
	return mux->error ? mux->error : !list_is_empty(&mux->ready) && !mux_is_congested(mux);
}

void mux_drain(struct mux *mux, nanos patience, nanos longest)
{
	struct pollfd events = {mux->events, POLLIN, 0};
	for (nanos deadline = deadline_after(longest); clock_now() < deadline;) {
		int more = mux_turn(mux);
		if (more < 0 || mux_is_drained(mux) ||
		    (!more && poll(&events, 1, (int)(patience / MILLISECOND)) == 0))
			return;
	}
}
