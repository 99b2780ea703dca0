#include "gofer/net/server.h"

#include "gofer/net/connection.h"
#include "gofer/net/inbound.h"
#include "gofer/net/layout.h"
#include "gofer/net/names.h"
#include "gofer/net/outbound.h"
#include "gofer/net/ports.h"
#include "gofer/net/protocol.h"
#include "gofer/net/sharing.h"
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

static int describe(struct wire_request *request)
{
	struct network_layout layout;
	int error = layout_read(&layout);
	if (!error)
		buffer_add(&request->reply, &layout, sizeof layout);
	return error;
}

static struct ip_endpoint read_endpoint(struct wire_request *request)
{
	struct ip_endpoint endpoint;
	cursor_copy(&request->body, &endpoint, sizeof endpoint);
	return endpoint;
}

static int find_source(const struct network_policy *policy, struct wire_request *request)
{
	struct ip_endpoint target = read_endpoint(request);
	struct ip_address source = {0};
	int error = cursor_finished(&request->body) ? sharing_route(policy, &target, &source) : -EPROTO;
	buffer_add(&request->reply, &source, sizeof source);
	return error;
}

static int connect_shared(const struct network_policy *policy, struct wire_request *request)
{
	struct ip_endpoint source = read_endpoint(request);
	struct ip_endpoint target = read_endpoint(request);
	int stream = cursor_finished(&request->body) ? sharing_connect(policy, &source, &target) : -EPROTO;
	buffer_add(&request->reply, &source, sizeof source);
	return hand_over(request, stream);
}

static int bind_shared(const struct network_policy *policy, struct wire_request *request)
{
	struct ip_endpoint endpoint = read_endpoint(request);
	uint8_t flags = cursor_u8(&request->body);
	uint64_t handle = 0;
	int channel =
		cursor_finished(&request->body) ? ports_bind(policy, &endpoint, flags, &handle) : -EPROTO;
	buffer_add_u64(&request->reply, handle);
	buffer_add_u16(&request->reply, endpoint.port);
	return hand_over(request, channel);
}

static int listen_shared(struct wire_request *request)
{
	uint64_t handle = cursor_u64(&request->body);
	int backlog = (int)cursor_u32(&request->body);
	return cursor_finished(&request->body) ? ports_listen(handle, backlog) : -EPROTO;
}

static int dispatch_shared(const struct network_policy *policy, struct wire_request *request)
{
	switch (request->operation) {
	case NET_DESCRIBE:
		return describe(request);
	case NET_ROUTE:
		return find_source(policy, request);
	case NET_CONNECT_SHARED:
		return connect_shared(policy, request);
	case NET_BIND:
		return bind_shared(policy, request);
	case NET_LISTEN_SHARED:
		return listen_shared(request);
	default:
		return -EOPNOTSUPP;
	}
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
		return policy->share == SHARE_NOTHING ? -EOPNOTSUPP : dispatch_shared(policy, request);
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
	ports_sweep_all();
	connections_drain(deadline_after(DRAIN_TIME));
	loop_unlock();
	return error;
}
