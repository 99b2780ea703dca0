// One joined socket of a mux.
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/epoll.h>

#include "base/alloc.h"
#include "base/host.h"
#include "base/passing.h"
#include "platform/vm/mux_frame.h"

#define STREAM_CHUNK (64 * KIB)
// A guest can keep a stream whose other end has long finished, by giving no credit.
#define MAX_STREAMS 8192

// Data from the other side, on its way into the socket.
struct parcel {
	struct list_node link;
	int descriptor;
	uint32_t length, sent;
	char bytes[];
};

struct mux_stream {
	struct hash_node node;
	struct list_node ready_link;
	uint32_t number;
	struct mux_socket socket;
	bool has_packets;

	int64_t credit; // what may still be sent
	bool may_have_input, has_sent_end;

	struct list parcels;
	int64_t unpaid; // received, and not credited again
	int64_t owed;   // the part of that which has been passed on
	bool awaits_room, has_got_end, has_got_close, is_shut;
};

static struct mux_stream *find(const struct mux *mux, uint32_t number)
{
	hash_for_each_match(stream, &mux->streams, hash_u64(number), struct mux_stream, node) {
		if (stream->number == number)
			return stream;
	}
	return NULL;
}

static void make_ready(struct mux *mux, struct mux_stream *stream)
{
	if (!list_is_linked(&stream->ready_link))
		list_append(&mux->ready, &stream->ready_link);
}

// Room is watched only while it is lacking, since a Unix socket tells of it after each read.
static int watch(struct mux *mux, const struct mux_stream *stream, int operation)
{
	struct epoll_event event = {EPOLLIN | EPOLLET | (stream->awaits_room ? EPOLLOUT : 0),
				    {.u32 = stream->number}};
	return (int)host_result(epoll_ctl(mux->events, operation, stream->socket.fd, &event));
}

// Takes over the socket.
static int add(struct mux *mux, uint32_t number, struct mux_socket socket, int type)
{
	SCOPED_FD int fd = socket.fd;
	SCOPED_MEM struct mux_stream *stream = mem_alloc(sizeof *stream);
	if (!stream)
		return -ENOMEM;
	*stream = (struct mux_stream){
		.number = number, .socket = socket, .has_packets = type != SOCK_STREAM, .credit = MUX_WINDOW};
	int error = watch(mux, stream, EPOLL_CTL_ADD);
	if (error < 0)
		return error;
	take_fd(&fd);
	hash_insert(&mux->streams, &TAKE(stream)->node, hash_u64(number));
	return 0;
}

static void drop_parcel(struct mux_stream *stream, struct parcel *parcel)
{
	stream->owed += parcel->length + MUX_FRAME_COST;
	list_remove(&parcel->link);
	host_close(&parcel->descriptor);
	mem_free(parcel);
}

// Another process may hold the socket too, so closing it would not end the watch.
static void destroy(struct mux *mux, struct mux_stream *stream)
{
	list_for_each_safe(parcel, &stream->parcels, struct parcel, link)
		drop_parcel(stream, parcel);
	watch(mux, stream, EPOLL_CTL_DEL);
	host_close(&stream->socket.fd);
	list_remove(&stream->ready_link);
	hash_remove(&mux->streams, &stream->node);
	mem_free(stream);
}

void mux_streams_close(struct mux *mux)
{
	hash_for_each_safe(stream, &mux->streams, struct mux_stream, node)
		destroy(mux, stream);
}

void mux_hang_up(struct mux *mux)
{
	hash_for_each_safe(stream, &mux->streams, struct mux_stream, node)
		shutdown(stream->socket.fd, SHUT_RDWR);
}

// One that cannot be joined is closed, as a descriptor is for which its receiver has no room.
void mux_stream_offer(struct mux *mux, struct mux_socket socket, struct mux_header *header)
{
	int type = 0;
	if (socket.fd < 0 || mux->is_guest || mux->streams.count >= MAX_STREAMS ||
	    getsockopt(socket.fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}) < 0) {
		host_close(&socket.fd);
		return;
	}
	do
		mux->last_number++;
	while (!mux->last_number || find(mux, mux->last_number));
	if (add(mux, mux->last_number, socket, type) < 0)
		return;
	header->value = mux->last_number;
	header->type = (uint16_t)type;
}

int mux_stream_accept(struct mux *mux, const struct mux_header *header)
{
	int ends[2], type = header->type == SOCK_STREAM ? SOCK_STREAM : SOCK_SEQPACKET;
	if (find(mux, header->value))
		return -EPROTO;
	if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends) < 0)
		return host_error();
	SCOPED_FD int free_end = ends[1];
	int error = add(mux, header->value, (struct mux_socket){.fd = ends[0]}, type);
	return error < 0 ? error : take_fd(&free_end);
}

static int queue_parcel(struct mux_stream *stream, struct cursor body, int *descriptor)
{
	if (stream->has_got_end || stream->unpaid >= MUX_WINDOW || body.left == 0)
		return -EPROTO;
	struct parcel *parcel = mem_alloc_raw(sizeof *parcel + body.left);
	if (!parcel)
		return -ENOMEM;
	*parcel = (struct parcel){.descriptor = take_fd(descriptor), .length = (uint32_t)body.left};
	memcpy(parcel->bytes, body.at, body.left);
	list_append(&stream->parcels, &parcel->link);
	stream->unpaid += parcel->length + MUX_FRAME_COST;
	return 0;
}

// A frame for a stream that is not there has crossed our MUX_CLOSE.
int mux_stream_receive(struct mux *mux, const struct mux_header *header, struct cursor body, int *descriptor)
{
	struct mux_stream *stream = find(mux, header->stream);
	if (header->kind != MUX_DATA && body.left)
		return -EPROTO;
	if (!stream)
		return 0;
	make_ready(mux, stream);
	if (header->kind == MUX_DATA)
		return queue_parcel(stream, body, descriptor);
	if (header->kind == MUX_CREDIT) {
		stream->credit += header->value;
		return stream->credit > MUX_WINDOW ? -EPROTO : 0;
	}
	stream->has_got_end = true;
	stream->has_got_close |= header->kind == MUX_CLOSE;
	return 0;
}

void mux_stream_notice(struct mux *mux, uint32_t number, uint32_t events)
{
	struct mux_stream *stream = find(mux, number);
	if (!stream)
		return;
	stream->may_have_input |= events != EPOLLOUT;
	make_ready(mux, stream);
}

static long send_parcel(const struct mux_stream *stream, struct parcel *parcel)
{
	struct iovec rest = {parcel->bytes + parcel->sent, parcel->length - parcel->sent};
	struct msghdr message = {.msg_iov = &rest, .msg_iovlen = 1};
	union descriptor_message control;
	if (parcel->descriptor >= 0)
		attach_descriptor(&message, &control, parcel->descriptor);
	return host_result(sendmsg(stream->socket.fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL));
}

// What the socket refuses is dropped, so that its sender goes on to find the close. Nothing may follow such a
// gap, so the reader finds the end there.
static void deliver(struct mux *mux, struct mux_stream *stream)
{
	for (struct parcel *parcel; (parcel = list_first(&stream->parcels, struct parcel, link));) {
		long sent = send_parcel(stream, parcel);
		if (sent == -EAGAIN)
			break;
		if (sent < 0)
			shutdown(stream->socket.fd, SHUT_WR);
		host_close(&parcel->descriptor);
		parcel->sent += (uint32_t)max_i64(sent, 0);
		if (sent < 0 || parcel->sent == parcel->length)
			drop_parcel(stream, parcel);
	}
	if (stream->awaits_room == list_is_empty(&stream->parcels)) {
		stream->awaits_room = !stream->awaits_room;
		watch(mux, stream, EPOLL_CTL_MOD);
	}
	if (stream->has_got_end && !stream->has_got_close && !stream->awaits_room && !stream->is_shut)
		stream->is_shut = shutdown(stream->socket.fd, SHUT_WR) == 0;
}

static void put_signal(struct mux *mux, const struct mux_stream *stream, enum mux_frame_kind kind,
		       int64_t value)
{
	struct mux_header header = {.stream = stream->number, .kind = kind, .value = (uint32_t)value};
	mux_put(mux, header, (struct cursor){0}, (struct cursor){0});
}

static void put_data(struct mux *mux, struct mux_stream *stream, struct cursor data, struct mux_socket passed)
{
	struct mux_header header = {.stream = stream->number, .kind = MUX_DATA};
	mux_stream_offer(mux, passed, &header);
	mux_put(mux, header, data, (struct cursor){0});
	stream->credit -= (int64_t)data.left + MUX_FRAME_COST;
}

// A read ends with the bytes that a descriptor was sent with, but may start with earlier ones. Those go
// first, in a frame of their own.
static void forward(struct mux *mux, struct mux_stream *stream, size_t size, int descriptor)
{
	size_t note_size = stream->socket.note_size;
	struct mux_socket passed = {.fd = descriptor < 0 ? -1 : descriptor};
	size_t before = descriptor >= 0 && note_size && size >= note_size ? size - note_size : 0;
	if (descriptor >= 0 && note_size && size >= note_size)
		passed = stream->socket.adopt(mux->scratch + before, descriptor);
	if (before)
		put_data(mux, stream, cursor_over(mux->scratch, before), MUX_NO_SOCKET);
	put_data(mux, stream, cursor_over(mux->scratch + before, size - before), passed);
}

// False once the socket is closed at its other end, and has been read out.
static bool collect(struct mux *mux, struct mux_stream *stream)
{
	int descriptor = -1;
	long got = read_with_descriptor(stream->socket.fd, mux->scratch,
					stream->has_packets ? MUX_MAX_BODY : STREAM_CHUNK, MSG_DONTWAIT,
					&descriptor);
	if (got > 0) {
		forward(mux, stream, (size_t)got, descriptor);
		return true;
	}
	host_close(&descriptor);
	// A socket of packets tells of a reset before it has given all that it holds.
	stream->may_have_input = got == -ECONNRESET;
	if (got == -EAGAIN || got == -ECONNRESET)
		return true;
	struct pollfd state = {.fd = stream->socket.fd};
	if (got < 0 || poll(&state, 1, 0) > 0)
		return false;
	if (!stream->has_sent_end)
		put_signal(mux, stream, MUX_END, 0);
	stream->has_sent_end = true;
	return true;
}

// With less, the two frames that `forward` may make could pass the window.
static bool may_collect(const struct mux_stream *stream)
{
	int64_t needed = stream->socket.note_size ? (int64_t)STREAM_CHUNK + MUX_FRAME_COST : 0;
	return stream->may_have_input && stream->credit > needed && !stream->has_got_close;
}

static void serve(struct mux *mux, struct mux_stream *stream)
{
	deliver(mux, stream);
	if (stream->has_got_close && list_is_empty(&stream->parcels))
		return destroy(mux, stream);
	// Nothing is added to a full line, so a guest that does not read makes the host hold no more.
	if (mux_is_congested(mux))
		return make_ready(mux, stream);
	if (stream->owed >= MUX_WINDOW / 4) {
		put_signal(mux, stream, MUX_CREDIT, stream->owed);
		stream->unpaid -= stream->owed;
		stream->owed = 0;
	}
	if (may_collect(stream) && !collect(mux, stream)) {
		put_signal(mux, stream, MUX_CLOSE, 0);
		return destroy(mux, stream);
	}
	if (may_collect(stream))
		make_ready(mux, stream);
}

void mux_streams_serve(struct mux *mux)
{
	const struct list_node *last = mux->ready.last;
	for (bool is_done = !last; !is_done;) {
		struct mux_stream *stream = list_first(&mux->ready, struct mux_stream, ready_link);
		is_done = &stream->ready_link == last;
		list_remove(&stream->ready_link);
		serve(mux, stream);
	}
}
