#include "gofer/net/server.h"

#include "gofer/net/connection.h"
#include "gofer/net/inbound.h"
#include "gofer/net/names.h"
#include "gofer/net/outbound.h"
#include "gofer/net/protocol.h"
#include "gofer/net/trust.h"
#include "gofer/wire/server.h"

// How long what the workload wrote just before it ended may take to leave.
#define DRAIN_TIME (800 * MILLISECOND)

static int resolve(const struct network_policy *policy, struct wire_request *request)
{
	struct cursor text = cursor_blob(&request->body);
	if (!cursor_finished(&request->body))
		return -EPROTO;
	struct hostname name;
	if (!hostname_parse((const char *)text.at, text.left, &name))
		return -ENOENT;

	const struct known_name *known;
	int error = names_look_up(policy, &name, &known);
	if (!error)
		buffer_add(&request->reply, known->made_up.bytes, sizeof known->made_up.bytes);
	return error;
}

static int hand_over(struct wire_request *request, int descriptor)
{
	if (descriptor < 0)
		return descriptor;
	request->descriptor = descriptor;
	return 0;
}

static int connect_outside(const struct network_policy *policy, struct wire_request *request)
{
	struct ip_endpoint target;
	cursor_copy(&request->body, target.address.bytes, sizeof target.address.bytes);
	target.port = cursor_u16(&request->body);
	return cursor_finished(&request->body) ? hand_over(request, outbound_connect(policy, &target))
					       : -EPROTO;
}

static int connect_socket(const struct network_policy *policy, struct wire_request *request)
{
	uint32_t index = cursor_u32(&request->body);
	return cursor_finished(&request->body) ? hand_over(request, outbound_connect_socket(policy, index))
					       : -EPROTO;
}

static int accept_inbound(const struct network_policy *policy, struct wire_request *request)
{
	uint16_t port = 0;
	int stream = inbound_accept(policy, &port);
	buffer_add_u16(&request->reply, port);
	return hand_over(request, stream);
}

static int read_trust(struct wire_request *request)
{
	uint32_t file = cursor_u32(&request->body), offset = cursor_u32(&request->body);
	if (!cursor_finished(&request->body) || file >= TRUST_FILE_COUNT)
		return -EPROTO;
	SCOPED_BUFFER struct buffer content = {0};
	trust_write_file(file, &content);
	if (offset < content.length)
		buffer_add(&request->reply, content.data + offset,
			   min_size(content.length - offset, WIRE_MAX_BODY));
	return content.failed ? -ENOMEM : 0;
}

static int dispatch(const struct network_policy *policy, struct wire_request *request)
{
	switch (request->operation) {
	case NET_RESOLVE:
		return resolve(policy, request);
	case NET_CONNECT:
		return connect_outside(policy, request);
	case NET_CONNECT_SOCKET:
		return connect_socket(policy, request);
	case NET_LISTEN:
		return hand_over(request, inbound_open_doorbell());
	case NET_ACCEPT:
		return accept_inbound(policy, request);
	case NET_READ_TRUST:
		return read_trust(request);
	default:
		return -EOPNOTSUPP;
	}
}

static int handle(void *policy, struct wire_request *request)
{
	loop_lock();
	int result = dispatch(policy, request);
	loop_unlock();
	return result;
}

int net_server_run(struct network_policy *policy, int fd)
{
	int error = loop_start();
	if (!error)
		error = wire_serve(fd, WIRE_SOCKET, handle, policy);
	loop_lock();
	connections_drain(deadline_after(DRAIN_TIME));
	loop_unlock();
	return error;
}
