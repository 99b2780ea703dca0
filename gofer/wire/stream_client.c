#include "gofer/wire/stream_client.h"

#include <errno.h>

struct waiter {
	struct list_node link; // until it is answered
	struct fiber *fiber;
	uint64_t tag;
	struct buffer *reply;
	int code;
	bool is_sent;
};

static struct waiter *find_waiter(const struct stream_client *client, uint64_t tag)
{
	list_for_each(waiter, &client->waiting, struct waiter, link) {
		if (waiter->tag == tag)
			return waiter;
	}
	return NULL;
}

// With no room for them, the bytes are skipped.
static int read_body(struct stream_reader *reader, void *room, size_t size)
{
	if (room && size <= reader->end - reader->start)
		return wire_stream_read(reader, room, size);
	host_call_begin();
	int error = room ? wire_stream_read(reader, room, size) : 0;
	for (char skipped[KIB]; !room && size && !error; size -= min_size(size, sizeof skipped))
		error = wire_stream_read(reader, skipped, min_size(size, sizeof skipped));
	host_call_end();
	return error;
}

static bool read_reply(struct stream_client *client)
{
	struct stream_header header;
	host_call_begin();
	int error = wire_stream_read_header(&client->reader, &header);
	host_call_end();
	struct waiter *waiter = error ? NULL : find_waiter(client, header.tag);
	if (!waiter || header.frame.code < -WIRE_MAX_ERRNO)
		return false;
	size_t size = header.frame.length;
	if (size && read_body(&client->reader, buffer_extend(waiter->reply, size), size) < 0)
		return false;
	waiter->code = waiter->reply->failed ? -ENOMEM : header.frame.code;
	list_remove(&waiter->link);
	if (waiter->fiber != fiber_self())
		fiber_wake(waiter->fiber);
	return true;
}

// One that is still sending looks for itself when it has done so.
static void wake_next_reader(const struct stream_client *client)
{
	list_for_each(waiter, &client->waiting, struct waiter, link) {
		if (waiter->is_sent) {
			fiber_wake(waiter->fiber);
			return;
		}
	}
}

// Nobody leaves while another reads, since the reply may be on its way into that waiter's buffer.
static void await_reply(struct stream_client *client, struct waiter *self)
{
	while (list_is_linked(&self->link) && client->is_being_read)
		fiber_sleep(NEVER);
	if (client->is_being_read)
		return;
	client->is_being_read = true;
	while (list_is_linked(&self->link) && !client->is_broken) {
		if (!read_reply(client))
			client->is_broken = true;
	}
	client->is_being_read = false;
	list_remove(&self->link);
	wake_next_reader(client);
}

int wire_stream_call(struct stream_client *client, int32_t code, struct wire_call *call)
{
	struct buffer *reply = &call->reply_storage;
	if (client->is_broken)
		return -EIO;
	buffer_reset(reply);
	struct waiter self = {.fiber = fiber_self(), .tag = ++client->last_tag, .reply = reply, .code = -EIO};
	list_append(&client->waiting, &self.link);
	fiber_mutex_lock(&client->sending);
	host_call_begin();
	int error = wire_stream_send(client->reader.fd, self.tag, code, &call->request);
	host_call_end();
	fiber_mutex_unlock(&client->sending);
	self.is_sent = true;
	if (error)
		client->is_broken = true;
	else if (call->meanwhile)
		call->meanwhile->run(call->meanwhile);
	await_reply(client, &self);
	return self.code;
}
