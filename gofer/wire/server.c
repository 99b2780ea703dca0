#include "gofer/wire/server.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>

#include "base/alloc.h"
#include "base/host.h"
#include "gofer/wire/report.h"

#define CHANNEL_STACK_SIZE (256 * KIB)

struct channel {
	int fd;
	int cpu;
	enum wire_transport transport;
	wire_handler *handler;
	void *context;
};

static atomic_int channel_count;

static int serve(const struct channel *channel);

// Failure costs only speed.
static void pin_to_cpu(int cpu)
{
	if (cpu < 0 || cpu >= CPU_SETSIZE)
		return;
	cpu_set_t set;
	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	sched_setaffinity(0, sizeof set, &set);
}

static void *run_channel(void *argument)
{
	SCOPED_MEM struct channel *channel = argument;
	pin_to_cpu(channel->cpu);
	serve(channel);
	host_close(&channel->fd);
	channel_count--;
	return NULL;
}

static int start_thread(struct channel *channel)
{
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, CHANNEL_STACK_SIZE);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_t thread;
	int error = -pthread_create(&thread, &attributes, run_channel, channel);
	pthread_attr_destroy(&attributes);
	return error;
}

// Gives the client's end.
static int start_channel(const struct channel *parent, int cpu)
{
	int ends[2];
	int error = wire_connect(ends);
	if (error)
		return error;
	struct channel *channel = mem_copy(parent, sizeof *parent);
	if (channel) {
		channel->fd = ends[0];
		channel->cpu = cpu;
	}
	error = channel ? start_thread(channel) : -ENOMEM;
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
	if (!cursor_finished(&request->body))
		return -EPROTO;
	if (parent->transport != WIRE_SOCKET)
		return -EOPNOTSUPP;
	int fd = channel_count++ < WIRE_MAX_CHANNELS ? start_channel(parent, cpu) : -EAGAIN;
	if (fd < 0) {
		channel_count--;
		return fd;
	}
	request->descriptor = fd;
	return 0;
}

static int answer(const struct channel *channel, struct wire_request *request)
{
	int result = request->operation == WIRE_NEW_CHANNEL ? add_channel(channel, request)
							    : channel->handler(channel->context, request);
	SCOPED_FD int descriptor = take_fd(&request->descriptor);
	if (result >= 0) {
		int error = wire_send(channel->fd, channel->transport, result, &request->reply, descriptor);
		if (error != -ENOMEM && error != -EMSGSIZE && error != -ETOOMANYREFS)
			return error;
		result = error;
	}
	return wire_send(channel->fd, channel->transport, result, &(struct buffer){0}, -1);
}

static void take_actor(struct wire_request *request)
{
	struct actor actor = {0};
	if ((request->operation & WIRE_WITH_ACTOR) && request->body.left >= sizeof actor) {
		request->operation &= ~WIRE_WITH_ACTOR;
		request->body.left -= sizeof actor;
		memcpy(&actor, request->body.at + request->body.left, sizeof actor);
	}
	report_set_thread_actor(actor);
}

static int serve(const struct channel *channel)
{
	SCOPED_MEM struct wire_frame *frame = mem_alloc_raw(sizeof *frame);
	if (!frame)
		return -ENOMEM;
	struct wire_request request = {.descriptor = -1};
	int error;
	while (!(error = wire_receive(channel->fd, frame, NULL))) {
		request.operation = frame->header.code;
		request.body = wire_body(frame);
		take_actor(&request);
		buffer_reset(&request.reply);
		error = answer(channel, &request);
		if (error)
			break;
	}
	buffer_free(&request.reply);
	return error == -EPIPE || error == -ECONNRESET ? 0 : error;
}

int wire_serve(int fd, enum wire_transport transport, wire_handler *handler, void *context)
{
	return serve(&(struct channel){fd, -1, transport, handler, context});
}
