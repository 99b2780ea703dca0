#include "gofer/net/link.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/host.h"
#include "gofer/net/tls.h"
#include "gofer/wire/report.h"

#define PIPE_SIZE MIB

static long note_error(struct link *link, long result)
{
	if (result < 0 && result != -EAGAIN && !link->error)
		link->error = (int)result;
	return result;
}

static void take_turn(struct loop_timer *timer)
{
	struct link *link = container_of(timer, struct link, turn);
	link->watch.ready(&link->watch, 0);
}

int link_revisit(struct link *link)
{
	return loop_watch_set(&link->watch, EPOLLIN | EPOLLOUT | EPOLLET);
}

// If this fails, the watch is merely called too often.
void link_stop_awaiting_room(struct link *link)
{
	note_error(link, loop_watch_set(&link->watch, EPOLLIN | EPOLLET));
}

int link_attach(struct link *link, int fd)
{
	link->watch.fd = fd;
	link->turn.ring = take_turn;
	link->error = 0;
	return link_revisit(link);
}

void link_close(struct link *link, bool resets)
{
	if (resets && link->watch.fd >= 0)
		setsockopt(link->watch.fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0},
			   sizeof(struct linger));
	tls_end(link);
	loop_timer_set(&link->turn, NEVER);
	loop_watch_stop(&link->watch);
	host_close(&link->watch.fd);
	byte_queue_clear(&link->unread);
}

static long note_received(struct link *link, long got)
{
	if (got > 0 && !link->leads_inside)
		report_count(TALLY_RECEIVED, (uint64_t)got);
	// The host tells of a reset only once, to whichever call comes first.
	return got == 0 && link->error == -ECONNRESET ? link->error : note_error(link, got);
}

long link_read_socket(struct link *link, void *data, size_t size)
{
	if (link->unread.length) {
		size = min_size(size, link->unread.length);
		memcpy(data, byte_queue_front(&link->unread), size);
		byte_queue_drop(&link->unread, size);
		return (long)size;
	}
	return note_received(link, host_result(recv(link->watch.fd, data, size, 0)));
}

// The host takes a frame's length whole or not at all, since it lies in the first bytes of the call.
static long write_framed(struct link *link, struct span data)
{
	uint32_t length = (uint32_t)data.length;
	struct iovec parts[] = {
		{&length, link->frame_left ? 0 : sizeof(length)},
		{(char *)data.at, link->frame_left ? min_size(link->frame_left, length) : length},
	};
	struct msghdr message = {.msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts)};
	long sent = host_result(sendmsg(link->watch.fd, &message, MSG_NOSIGNAL));
	if (sent == -EAGAIN && link_revisit(link) < 0)
		return -ENOMEM;
	if (sent < 0)
		return sent;
	sent -= (long)parts[0].iov_len;
	link->frame_left = (link->frame_left ? link->frame_left : length) - (size_t)sent;
	return sent;
}

static long write_metered(struct link *link, struct span data)
{
	if (link->is_unmetered)
		return host_result(send(link->watch.fd, data.at, data.length, MSG_NOSIGNAL));
	long allowed = meter_allow(&link->allowance, data.length);
	if (allowed == -EAGAIN)
		loop_timer_set(&link->turn, link->allowance.due);
	if (allowed < 0)
		return allowed;
	long sent = host_result(send(link->watch.fd, data.at, (size_t)allowed, MSG_NOSIGNAL));
	if (sent > 0)
		meter_spend(&link->allowance, (size_t)sent);
	return sent;
}

long link_write_socket(struct link *link, struct span data)
{
	return note_error(link, link->leads_inside ? write_framed(link, data) : write_metered(link, data));
}

long link_read(struct link *link, void *data, size_t size)
{
	return link->tls ? tls_read(link, data, size) : link_read_socket(link, data, size);
}

long link_write(struct link *link, struct span data)
{
	return link->tls ? tls_write(link, data) : link_write_socket(link, data);
}

// Gives how much of the pipe's content went.
static size_t splice_framed(int pipe, struct link *inside, uint32_t length)
{
	if (send(inside->watch.fd, &length, sizeof(length), MSG_NOSIGNAL) != sizeof(length))
		return 0;
	size_t sent =
		(size_t)max_i64(splice(pipe, NULL, inside->watch.fd, NULL, length, SPLICE_F_NONBLOCK), 0);
	inside->frame_left = length - sent;
	return sent;
}

long link_splice(struct link *outside, struct link *inside, size_t size, struct byte_queue *rest)
{
	// One serves all connections, since it is always left empty.
	static int ends[2] = {-1, -1};
	if (ends[0] < 0 && pipe2(ends, O_NONBLOCK | O_CLOEXEC) == 0)
		fcntl(ends[0], F_SETPIPE_SZ, PIPE_SIZE);
	if (ends[0] < 0 || !inside->leads_inside || inside->tls || inside->frame_left ||
	    outside->unread.length)
		return -EOPNOTSUPP;
	long got = note_received(outside, host_result(splice(outside->watch.fd, NULL, ends[1], NULL, size,
							     SPLICE_F_NONBLOCK)));
	size_t left = got > 0 ? (size_t)got - splice_framed(ends[0], inside, (uint32_t)got) : 0;
	if (!left)
		return got;
	void *room = byte_queue_reserve(rest, left);
	bool is_kept = room && host_read_all(ends[0], room, left) == 0;
	byte_queue_commit(rest, is_kept ? left : 0);
	if (is_kept)
		return got;
	host_close(&ends[0]);
	host_close(&ends[1]);
	return -ENOMEM;
}

int link_finish(struct link *link)
{
	if (link->tls && tls_finish(link) == -EAGAIN)
		return -EAGAIN;
	if (link->leads_inside)
		return link->frame_left ? -EPIPE : (int)write_framed(link, span_of_text(""));
	return (int)host_result(shutdown(link->watch.fd, SHUT_WR));
}
