#include "gofer/wire/client.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/host.h"
#include "gofer/wire/report.h"
#include "gofer/wire/server.h"
#include "gofer/wire/slate.h"
#include "gofer/wire/stream_client.h"

struct channel {
	struct list_node link; // while idle
	int fd;                // -1 once broken
	int cpu;
	struct slate *slate; // or NULL
	struct wire_frame frame;
};

struct wire_client {
	struct stream_client *stream; // if not NULL, nothing else is used
	// The connection itself. It asks for the other channels, and takes the calls when none can be had.
	struct channel *first;
	struct fiber_mutex first_in_use;
	struct list idle; // the most recently used comes first
	size_t channel_count;
	struct slate *slates;
	uint32_t unused_slates; // a bit for each
};

static struct channel *channel_create(int fd, int cpu)
{
	struct channel *channel = mem_alloc_raw(sizeof *channel);
	if (!channel) {
		host_close(&fd);
		return NULL;
	}
	channel->link = (struct list_node){0};
	channel->fd = fd;
	channel->cpu = cpu;
	channel->slate = NULL;
	return channel;
}

static void channel_destroy(struct channel *channel)
{
	list_remove(&channel->link);
	host_close(&channel->fd);
	if (channel->slate)
		slate_hang_up(channel->slate);
	mem_free(channel);
}

static struct wire_client *create_on_stream(int fd)
{
	SCOPED_MEM struct stream_client *stream = mem_alloc(sizeof *stream);
	struct wire_client *client = stream ? mem_alloc(sizeof *client) : NULL;
	if (!client) {
		host_close(&fd);
		return NULL;
	}
	stream->reader.fd = fd;
	stream->reader.may_be_port = true;
	client->stream = TAKE(stream);
	return client;
}

struct wire_client *wire_client_create(int fd, enum wire_transport transport)
{
	if (transport == WIRE_STREAM)
		return create_on_stream(fd);
	struct channel *first = channel_create(fd, -1);
	if (!first)
		return NULL;
	struct wire_client *client = mem_alloc(sizeof *client);
	if (!client) {
		channel_destroy(first);
		return NULL;
	}
	client->first = first;
	return client;
}

// Gives the code to send.
static int32_t add_actor(struct wire_call *call)
{
	if (!report_is_wanted(REPORT_DENY) || call->request.length > WIRE_MAX_BODY - sizeof(struct actor))
		return call->operation;
	struct actor actor = report_actor();
	buffer_add(&call->request, &actor, sizeof actor);
	return call->operation | WIRE_WITH_ACTOR;
}

static int exchange_on_stream(struct stream_client *stream, struct wire_call *call)
{
	fiber_account()->round_trips++;
	size_t length = call->request.length;
	int32_t code = add_actor(call);
	if (call->request.failed)
		return -ENOMEM;
	int result = wire_stream_call(stream, code, call);
	buffer_truncate(&call->request, length);
	if (result >= 0)
		call->reply = cursor_over(buffer_text(&call->reply_storage), call->reply_storage.length);
	return result;
}

static int receive_from_socket(struct channel *channel, struct wire_call *call)
{
	return call->bundle ? wire_receive_bundle(channel->fd, &channel->frame, call->bundle)
			    : wire_receive(channel->fd, &channel->frame, &call->descriptor);
}

static int converse(struct channel *channel, int32_t code, struct wire_call *call, bool may_yield)
{
	if (!channel->slate) {
		int error = wire_send(channel->fd, code, &call->request, -1);
		return error ? error : receive_from_socket(channel, call);
	}
	slate_send(channel->slate, SLATE_SERVER, code, &call->request, may_yield ? SLATE_YIELDS : 0);
	int flags = slate_await(channel->slate, SLATE_CLIENT, may_yield, channel->fd);
	if (flags < 0)
		return flags;
	return flags & SLATE_ON_SOCKET ? receive_from_socket(channel, call)
				       : slate_receive(channel->slate, &channel->frame);
}

static int exchange(struct channel *channel, struct wire_call *call)
{
	struct wire_frame *frame = &channel->frame;
	fiber_account()->round_trips++;
	size_t length = call->request.length;
	int32_t code = add_actor(call);
	if (call->request.failed)
		return -ENOMEM;
	bool has_cpu_alone = fiber_spare_cpu() >= 0 && fiber_cpu() == channel->cpu;
	host_call_begin();
	int error = converse(channel, code, call, has_cpu_alone);
	host_call_end();
	buffer_truncate(&call->request, length);
	if (error || frame->header.code < -WIRE_MAX_ERRNO) {
		host_close(&channel->fd);
		return -EIO;
	}
	if (call->descriptor < -1)
		return take_fd(&call->descriptor);

	buffer_reset(&call->reply_storage);
	if (frame->header.length)
		buffer_add(&call->reply_storage, frame->body, frame->header.length);
	call->reply = cursor_over(buffer_text(&call->reply_storage), call->reply_storage.length);
	return call->reply_storage.failed ? -ENOMEM : frame->header.code;
}

static int exchange_on_first(struct wire_client *client, struct wire_call *call)
{
	fiber_mutex_lock(&client->first_in_use);
	int result = exchange(client->first, call);
	fiber_mutex_unlock(&client->first_in_use);
	return result;
}

// `slate` is 1 + an index, or 0.
static struct channel *open_channel(struct wire_client *client, int cpu, int slate)
{
	SCOPED_WIRE_CALL struct wire_call call = wire_call_of(WIRE_NEW_CHANNEL);
	buffer_add_u32(&call.request, (uint32_t)cpu);
	buffer_add_u8(&call.request, (uint8_t)slate);
	if (call.request.failed || exchange_on_first(client, &call) != 0 || call.descriptor < 0)
		return NULL;
	struct channel *channel = channel_create(take_fd(&call.descriptor), cpu);
	if (!channel || !slate)
		return channel;
	// An empty socket has room for this.
	if (wire_send(channel->fd, 0, &(struct buffer){0}, -1) < 0) {
		channel_destroy(channel);
		return NULL;
	}
	channel->slate = slate_at(client->slates, (size_t)slate - 1);
	return channel;
}

static struct channel *request_channel(struct wire_client *client, int cpu)
{
	if (client->channel_count == WIRE_MAX_CHANNELS)
		return NULL;
	int slate = __builtin_ffs((int)client->unused_slates);
	uint32_t bit = slate ? 1U << (slate - 1) : 0;
	client->unused_slates &= ~bit;
	client->channel_count++;
	struct channel *channel = open_channel(client, cpu, slate);
	if (!channel) {
		client->unused_slates |= bit;
		client->channel_count--;
	}
	return channel;
}

void wire_client_ask_for_slates(struct wire_client *client)
{
	SCOPED_WIRE_CALL struct wire_call call = wire_call_of(WIRE_NEW_SLATES);
	if (!client->stream && exchange_on_first(client, &call) == 0 && call.descriptor >= 0)
		client->slates = slates_map(call.descriptor);
	client->unused_slates = client->slates ? (1U << SLATE_COUNT) - 1 : 0;
}

static struct channel *take_channel(struct wire_client *client)
{
	int cpu = fiber_cpu();
	list_for_each(channel, &client->idle, struct channel, link) {
		if (channel->cpu == cpu) {
			list_remove(&channel->link);
			return channel;
		}
	}
	struct channel *channel = request_channel(client, cpu);
	if (!channel)
		channel = list_last(&client->idle, struct channel, link);
	if (channel)
		list_remove(&channel->link);
	return channel;
}

int wire_call(struct wire_client *client, struct wire_call *call)
{
	host_close(&call->descriptor);
	call->reply = (struct cursor){.failed = true};
	if (call->request.failed)
		return -ENOMEM;
	if (call->request.length > WIRE_MAX_BODY)
		return -EMSGSIZE;
	if (client->stream)
		return exchange_on_stream(client->stream, call);

	struct channel *channel = take_channel(client);
	if (!channel)
		return exchange_on_first(client, call);
	int result = exchange(channel, call);
	if (channel->fd >= 0) {
		list_prepend(&client->idle, &channel->link);
	} else {
		channel_destroy(channel);
		client->channel_count--;
	}
	return result;
}

void wire_call_release(struct wire_call *call)
{
	buffer_free(&call->request);
	buffer_free(&call->reply_storage);
	host_close(&call->descriptor);
}
