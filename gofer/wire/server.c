#include "gofer/wire/server.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "base/alloc.h"
#include "base/host.h"
#include "base/thread.h"
#include "gofer/wire/report.h"
#include "gofer/wire/slate.h"
#include "gofer/wire/stream.h"

struct channel {
	int fd;
	int cpu;
	wire_handler *handler;
	void *context;
	bool is_first;       // the connection itself, whose end must be seen
	struct slate *slate; // or NULL
	unsigned flags;      // that came on it with the last request
};

static bool allows_slates;
static struct slate *slates; // for the connection's own thread to set and give out
static atomic_int channel_count;
// Shared from before a descriptor is sent until it is closed here.
static pthread_rwlock_t passing = PTHREAD_RWLOCK_INITIALIZER;

static int serve(struct channel *channel);

static void *run_channel(void *argument)
{
	SCOPED_MEM struct channel *channel = argument;
	thread_pin(channel->cpu);
	serve(channel);
	host_close(&channel->fd);
	channel_count--;
	return NULL;
}

// Gives the client's end.
static int start_channel(const struct channel *parent, int cpu, struct slate *slate)
{
	int ends[2];
	int error = wire_connect(ends);
	if (error)
		return error;
	struct channel *channel = mem_alloc(sizeof *channel);
	if (channel)
		*channel = (struct channel){ends[0], cpu, parent->handler, .context = parent->context,
					    .slate = slate};
	error = channel ? thread_start(run_channel, channel, NULL) : -ENOMEM;
	if (!error)
		return ends[1];
	mem_free(channel);
	host_close(&ends[0]);
	host_close(&ends[1]);
	return error;
}

static int add_channel(const struct channel *parent, struct wire_request *request)
{
	int cpu = (int32_t)cursor_u32(&request->body);
	size_t number = cursor_u8(&request->body);
	if (!cursor_finished(&request->body) || number > (parent->is_first && slates ? SLATE_COUNT : 0))
		return -EPROTO;
	struct slate *slate = number ? slate_at(slates, number - 1) : NULL;
	int fd = channel_count++ < WIRE_MAX_CHANNELS ? start_channel(parent, cpu, slate) : -EAGAIN;
	if (fd < 0) {
		channel_count--;
		return fd;
	}
	request->descriptor = fd;
	return 0;
}

void wire_allow_slates(void)
{
	allows_slates = true;
}

static int add_slates(const struct channel *channel, struct wire_request *request)
{
	if (!allows_slates || !channel->is_first || slates)
		return -EOPNOTSUPP;
	SCOPED_FD int fd = slates_create();
	slates = fd < 0 ? NULL : slates_map(fd);
	if (!slates)
		return fd < 0 ? fd : -ENOMEM;
	request->descriptor = take_fd(&fd);
	return 0;
}

static int send_reply(const struct channel *channel, struct wire_request *request, int result)
{
	SCOPED_FD int descriptor = take_fd(&request->descriptor);
	SCOPED_WIRE_BUNDLE struct wire_bundle bundle = request->bundle;
	request->bundle.count = 0;
	if (result >= 0) {
		int error = bundle.count ? wire_send_bundle(channel->fd, result, &request->reply, &bundle)
					 : wire_send(channel->fd, result, &request->reply, descriptor);
		if (error != -ENOMEM && error != -EMSGSIZE && error != -ETOOMANYREFS)
			return error;
		result = error;
	}
	return wire_send(channel->fd, result, &(struct buffer){0}, -1);
}

// Gives the code to send, and empties the reply if that is an errno.
static int check_reply(struct wire_request *request, int result)
{
	if (result >= 0 && (request->reply.failed || request->reply.length > WIRE_MAX_BODY))
		result = request->reply.failed ? -ENOMEM : -EMSGSIZE;
	if (result < 0)
		buffer_reset(&request->reply);
	return result;
}

static int reply_plainly(const struct channel *channel, struct wire_request *request, int result)
{
	if (!channel->slate)
		return send_reply(channel, request, result);
	result = check_reply(request, result);
	slate_send(channel->slate, SLATE_CLIENT, result, &request->reply, 0);
	return 0;
}

static int carry_out(struct channel *channel, struct wire_request *request)
{
	if (request->operation == WIRE_NEW_CHANNEL)
		return add_channel(channel, request);
	if (request->operation == WIRE_NEW_SLATES)
		return add_slates(channel, request);
	return channel->handler(channel->context, request);
}

static int answer(struct channel *channel, struct wire_request *request)
{
	int result = carry_out(channel, request);
	if (request->descriptor < 0 && !request->bundle.count)
		return reply_plainly(channel, request, result);
	pthread_rwlock_rdlock(&passing);
	int error = send_reply(channel, request, result);
	pthread_rwlock_unlock(&passing);
	if (channel->slate && !error)
		slate_send(channel->slate, SLATE_CLIENT, 0, &(struct buffer){0}, SLATE_ON_SOCKET);
	return error;
}

void wire_await_passed_descriptors(void)
{
	pthread_rwlock_wrlock(&passing);
	pthread_rwlock_unlock(&passing);
}

static void take_actor(struct wire_request *request)
{
	struct actor actor = {0};
	if (request->operation >= WIRE_WITH_ACTOR && request->body.left >= sizeof actor) {
		request->operation &= ~WIRE_WITH_ACTOR;
		request->body.left -= sizeof actor;
		memcpy(&actor, request->body.at + request->body.left, sizeof actor);
	}
	report_set_thread_actor(actor);
}

static int receive(struct channel *channel, struct wire_frame *frame)
{
	if (!channel->slate)
		return wire_receive(channel->fd, frame, NULL);
	int flags = slate_await(channel->slate, SLATE_SERVER, channel->flags & SLATE_YIELDS, -1);
	channel->flags = (unsigned)flags;
	return flags < 0 ? flags : slate_receive(channel->slate, frame);
}

static int serve(struct channel *channel)
{
	SCOPED_MEM struct wire_frame *frame = mem_alloc_raw(sizeof *frame);
	if (!frame)
		return -ENOMEM;
	struct wire_request request = {.descriptor = -1};
	// The client may never have got its end, which only the socket can show.
	int error = channel->slate ? wire_receive(channel->fd, frame, NULL) : 0;
	while (!error && !(error = receive(channel, frame))) {
		request.operation = frame->header.code;
		request.body = wire_body(frame);
		take_actor(&request);
		buffer_reset(&request.reply);
		error = answer(channel, &request);
	}
	buffer_free(&request.reply);
	return error == -EPIPE || error == -ECONNRESET ? 0 : error;
}

// The threads take turns to read, and each answers the request that it has read.
struct stream {
	wire_handler *handler;
	void *context;
	pthread_mutex_t sending;
	atomic_int free_threads;
	pthread_mutex_t reading; // guards the rest
	struct stream_reader reader;
	int error;
	pthread_t threads[WIRE_MAX_STREAM_CALLS - 1];
	size_t thread_count;
};

static void *serve_stream(void *argument);

// Failure costs only speed.
static void add_stream_thread(struct stream *stream)
{
	if (stream->thread_count == ARRAY_SIZE(stream->threads) ||
	    thread_start(serve_stream, stream, &stream->threads[stream->thread_count]) < 0)
		return;
	stream->thread_count++;
	stream->free_threads++;
}

static bool read_request(struct stream *stream, struct stream_header *header, struct buffer *body)
{
	pthread_mutex_lock(&stream->reading);
	buffer_reset(body);
	int error = stream->error ? stream->error : wire_stream_read_header(&stream->reader, header);
	if (!error && header->frame.length) {
		void *room = buffer_extend(body, header->frame.length);
		error = room ? wire_stream_read(&stream->reader, room, header->frame.length) : -ENOMEM;
	}
	if (!error && --stream->free_threads <= 0)
		add_stream_thread(stream);
	stream->error = error;
	pthread_mutex_unlock(&stream->reading);
	return !error;
}

// If the client has gone, the next read says so.
static void answer_on_stream(struct stream *stream, uint64_t tag, struct wire_request *request)
{
	int result = request->operation < WIRE_FIRST_OPERATION ? -EOPNOTSUPP
							       : stream->handler(stream->context, request);
	host_close(&request->descriptor);
	result = check_reply(request, result);
	pthread_mutex_lock(&stream->sending);
	stream->free_threads++;
	int error = wire_stream_send(stream->reader.fd, tag, result, &request->reply);
	pthread_mutex_unlock(&stream->sending);
	if (error)
		buffer_free(&request->reply);
}

static void *serve_stream(void *argument)
{
	struct stream *stream = argument;
	SCOPED_BUFFER struct buffer body = {0};
	struct wire_request request = {.descriptor = -1};
	for (struct stream_header header; read_request(stream, &header, &body);) {
		request.operation = header.frame.code;
		request.body = cursor_over(buffer_text(&body), body.length);
		take_actor(&request);
		buffer_reset(&request.reply);
		answer_on_stream(stream, header.tag, &request);
	}
	buffer_free(&request.reply);
	return NULL;
}

static int serve_whole_stream(int fd, wire_handler *handler, void *context)
{
	struct stream stream = {.handler = handler,
				.context = context,
				.sending = PTHREAD_MUTEX_INITIALIZER,
				.free_threads = 1,
				.reading = PTHREAD_MUTEX_INITIALIZER,
				.reader.fd = fd};
	serve_stream(&stream);
	for (size_t i = 0; i < stream.thread_count; i++)
		pthread_join(stream.threads[i], NULL);
	return stream.error == -EPIPE || stream.error == -ECONNRESET ? 0 : stream.error;
}

int wire_serve(int fd, enum wire_transport transport, wire_handler *handler, void *context)
{
	if (transport == WIRE_STREAM)
		return serve_whole_stream(fd, handler, context);
	return serve(&(struct channel){fd, -1, handler, context, .is_first = true});
}
