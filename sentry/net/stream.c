#include "sentry/net/stream.h"

#include <errno.h>

#include "base/alloc.h"
#include "sentry/fs/pipe/queue_io.h"
#include "sentry/net/budget.h"
#include "sentry/net/rights.h"
#include "sentry/net/socket.h"
#include "sentry/vfs/owner.h"

// The ancillary data of the bytes from `start` up to `end`.
struct note {
	struct list_node link;
	uint64_t start, end;
	struct ucred sender;
	struct rights *rights;
};

static uint64_t stream_end(const struct stream *stream)
{
	return stream->position + stream->bytes.length;
}

// The whole block counts, since one unread byte keeps all of it.
static void settle_budget(struct stream *stream)
{
	budget_refund(stream->charged);
	stream->charged = stream->bytes.capacity + stream->note_count * RECORD_OVERHEAD;
	budget_charge(stream->charged);
}

static bool same_sender(struct ucred a, struct ucred b)
{
	return a.pid == b.pid && a.uid == b.uid && a.gid == b.gid;
}

// The last note, if the message can simply lengthen it.
static struct note *note_to_extend(struct stream *stream, const struct message *message)
{
	struct note *last = list_last(&stream->notes, struct note, link);
	bool fits = last && last->end == stream_end(stream) && !last->rights && !message->rights &&
		    same_sender(last->sender, message->sender);
	return fits ? last : NULL;
}

static long fill_with_note(struct socket *receiver, struct message *message, size_t limit)
{
	struct stream *stream = &receiver->stream;
	struct note *note = note_to_extend(stream, message);
	SCOPED_MEM struct note *fresh = note ? NULL : mem_alloc(sizeof(*fresh));
	if (!note && !fresh)
		return -ENOMEM;
	long count = queue_fill(&stream->bytes, message->io, limit);
	if (count <= 0)
		return count;
	if (!note) {
		note = TAKE(fresh);
		*note = (struct note){.start = stream_end(stream) - count,
				      .sender = message->sender,
				      .rights = TAKE(message->rights)};
		rights_hold(note->rights, receiver);
		list_append(&stream->notes, &note->link);
		stream->note_count++;
	}
	note->end = stream_end(stream);
	return count;
}

static void drop_bytes(struct stream *stream, size_t size)
{
	byte_queue_drop(&stream->bytes, size);
	stream->position += size;
	if (stream->position > stream->mark)
		stream->urgent = URGENT_NONE;
	list_for_each_safe(note, &stream->notes, struct note, link) {
		if (note->end > stream->position)
			break;
		list_remove(&note->link);
		stream->note_count--;
		rights_discard(note->rights);
		mem_free(note);
	}
	settle_budget(stream);
}

// Whether the next byte is the urgent one, and not for ordinary reads.
static bool starts_out_of_band(const struct socket *socket)
{
	return stream_is_at_mark(&socket->stream) && !socket_option(socket, OPTION_URGENT_INLINE);
}

static void mark_last_byte(struct socket *receiver)
{
	struct stream *stream = &receiver->stream;
	if (starts_out_of_band(receiver))
		drop_bytes(stream, 1);
	stream->urgent = URGENT_WAITING;
	stream->mark = stream_end(stream) - 1;
	if (receiver->file)
		file_signal_urgent(receiver->file);
}

long stream_send(struct socket *receiver, struct message *message, size_t limit, bool withhold)
{
	struct stream *stream = &receiver->stream;
	long count = message->rights || message->sender.pid ? fill_with_note(receiver, message, limit)
							    : queue_fill(&stream->bytes, message->io, limit);
	settle_budget(stream);
	if (count <= 0)
		return count;
	bool urgent = message->flags & MSG_OOB && !io_left(message->io);
	if (urgent)
		mark_last_byte(receiver);
	stream->withheld = withhold && !urgent ? stream->withheld + count : 0;
	if (!stream->withheld)
		socket_wake(receiver, POLL_READABLE | (urgent ? POLLPRI : 0));
	return count;
}

void stream_flush(struct socket *receiver)
{
	if (!receiver->stream.withheld)
		return;
	receiver->stream.withheld = 0;
	socket_wake(receiver, POLL_READABLE);
}

void stream_commit(struct stream *stream, size_t size)
{
	byte_queue_commit(&stream->bytes, size);
	settle_budget(stream);
}

// The note on the byte at `place`, or NULL. Lowers *size so that the bytes from there on all have the same.
static struct note *note_at(const struct stream *stream, uint64_t place, size_t *size)
{
	list_for_each(note, &stream->notes, struct note, link) {
		if (note->end <= place)
			continue;
		bool covers = note->start <= place;
		*size = min_size(*size, (covers ? note->end : note->start) - place);
		return covers ? note : NULL;
	}
	return NULL;
}

// Moves bytes that have one note, or none.
static long receive_run(struct socket *socket, struct message *message, size_t size, bool discard)
{
	struct stream *stream = &socket->stream;
	struct note *note = note_at(stream, stream->position + message->peeked, &size);
	struct ucred sender = note ? note->sender : (struct ucred){0};
	bool shows_sender = socket->family == AF_UNIX && socket_option(socket, OPTION_PASS_CREDENTIALS);
	if (shows_sender && message->moved && !same_sender(sender, message->sender))
		return 0;

	long count = (long)min_size(size, io_left(message->io));
	if (discard)
		io_limit(message->io, io_left(message->io) - count);
	else
		count = queue_peek(&stream->bytes, message->peeked, message->io, count);
	if (count <= 0)
		return count;

	if (shows_sender && !message->moved)
		message_add_sender(message, sender);
	message->sender = sender;
	if (note && note->rights) {
		rights_deliver(note->rights, message);
		message->complete = true;
		if (!(message->flags & MSG_PEEK))
			rights_discard(TAKE(note->rights));
	}
	return count;
}

static void pass_bytes(struct stream *stream, struct message *message, size_t size)
{
	if (message->flags & MSG_PEEK)
		message->peeked += size;
	else
		drop_bytes(stream, size);
}

long stream_receive(struct socket *socket, struct message *message, bool discard)
{
	struct stream *stream = &socket->stream;
	// A read ends at the mark, and one that starts there steps over the urgent byte.
	if (stream->urgent && stream->mark == stream->position + message->peeked) {
		if (message->moved)
			return 0;
		if (!socket_option(socket, OPTION_URGENT_INLINE))
			pass_bytes(stream, message, 1);
	}
	size_t visible = stream->bytes.length - stream->withheld;
	if (visible <= message->peeked)
		return -EAGAIN;
	size_t size = visible - message->peeked;
	uint64_t place = stream->position + message->peeked;
	if (stream->urgent && stream->mark > place)
		size = min_size(size, stream->mark - place);

	long count = receive_run(socket, message, size, discard);
	if (count > 0)
		pass_bytes(stream, message, count);
	return count;
}

long stream_receive_urgent(struct socket *socket, struct message *message)
{
	struct stream *stream = &socket->stream;
	if (stream->urgent != URGENT_WAITING || socket_option(socket, OPTION_URGENT_INLINE))
		return -EINVAL;
	if (!(message->flags & MSG_PEEK))
		stream->urgent = URGENT_TAKEN;
	message->result_flags |= MSG_OOB | (io_left(message->io) ? 0 : MSG_TRUNC);
	message->complete = true;
	return queue_peek(&stream->bytes, stream->mark - stream->position, message->io, 1);
}

void stream_clear(struct stream *stream)
{
	drop_bytes(stream, stream->bytes.length);
	stream->withheld = 0;
}

size_t stream_load(const struct stream *stream)
{
	return stream->bytes.length + stream->note_count * RECORD_OVERHEAD;
}

size_t stream_readable(const struct socket *socket)
{
	const struct stream *stream = &socket->stream;
	if (stream->urgent && socket_is_inet(socket) && !socket_option(socket, OPTION_URGENT_INLINE))
		return stream->mark - stream->position;
	return stream->bytes.length - stream->withheld;
}

bool stream_is_at_mark(const struct stream *stream)
{
	return stream->urgent && stream->mark == stream->position;
}

uint32_t stream_poll(const struct socket *socket, size_t low_water)
{
	const struct stream *stream = &socket->stream;
	size_t visible = stream->bytes.length - stream->withheld - starts_out_of_band(socket);
	return (visible >= low_water ? POLL_READABLE : 0) | (stream->urgent == URGENT_WAITING ? POLLPRI : 0);
}
