#include "gofer/net/client.h"

#include <errno.h>
#include <poll.h>
#include <string.h>

#include "base/alloc.h"
#include "base/host.h"
#include "gofer/net/layout.h"
#include "gofer/net/protocol.h"
#include "gofer/wire/client.h"
#include "platform/fiber.h"

struct net_client {
	struct wire_client *wire;
};

struct net_client *net_client_create(int fd)
{
	SCOPED_MEM struct net_client *client = mem_alloc(sizeof *client);
	if (!client) {
		host_close(&fd);
		return NULL;
	}
	client->wire = wire_client_create(fd, WIRE_SOCKET);
	return client->wire ? TAKE(client) : NULL;
}

int net_client_resolve(struct net_client *client, const char *name, struct in_addr *out)
{
	SCOPED_WIRE_CALL struct wire_call call = wire_call_of(NET_RESOLVE);
	buffer_add_blob(&call.request, name, strlen(name));
	int error = wire_call(client->wire, &call);
	if (error < 0)
		return error;
	struct in6_addr address;
	cursor_copy(&call.reply, &address, sizeof address);
	if (!cursor_finished(&call.reply) || !IN6_IS_ADDR_V4MAPPED(&address))
		return -EIO;
	out->s_addr = address.s6_addr32[3];
	return 0;
}

static int call_for_descriptor(struct net_client *client, struct wire_call *call)
{
	int error = wire_call(client->wire, call);
	if (error < 0)
		return error;
	return call->descriptor >= 0 ? take_fd(&call->descriptor) : -EIO;
}

// The gofer has written the outcome before its reply, but into a virtual machine the two travel apart.
static int call_for_connected_stream(struct net_client *client, struct wire_call *call)
{
	struct pollfd stream = {call_for_descriptor(client, call), POLLIN, 0};
	if (stream.fd < 0 || poll(&stream, 1, 0) > 0)
		return stream.fd;
	host_call_begin();
	while (host_result(poll(&stream, 1, -1)) == -EINTR)
		continue;
	host_call_end();
	return stream.fd;
}

int net_client_connect(struct net_client *client, const struct in6_addr *address, uint16_t port)
{
	SCOPED_WIRE_CALL struct wire_call call = wire_call_of(NET_CONNECT);
	buffer_add(&call.request, address, sizeof *address);
	buffer_add_u16(&call.request, port);
	return call_for_descriptor(client, &call);
}

int net_client_connect_socket(struct net_client *client, uint32_t index)
{
	SCOPED_WIRE_CALL struct wire_call call = wire_call_of(NET_CONNECT_SOCKET);
	buffer_add_u32(&call.request, index);
	return call_for_connected_stream(client, &call);
}

int net_client_listen(struct net_client *client)
{
	SCOPED_WIRE_CALL struct wire_call call = wire_call_of(NET_LISTEN);
	return call_for_descriptor(client, &call);
}

int net_client_accept(struct net_client *client, uint16_t *port)
{
	SCOPED_WIRE_CALL struct wire_call call = wire_call_of(NET_ACCEPT);
	int stream = call_for_connected_stream(client, &call);
	*port = cursor_u16(&call.reply);
	return stream;
}

int net_client_read_trust(struct net_client *client, uint32_t file, struct buffer *out)
{
	for (size_t got = WIRE_MAX_BODY; got == WIRE_MAX_BODY && !out->failed;) {
		SCOPED_WIRE_CALL struct wire_call call = wire_call_of(NET_READ_TRUST);
		buffer_add_u32(&call.request, file);
		buffer_add_u32(&call.request, (uint32_t)out->length);
		int error = wire_call(client->wire, &call);
		if (error < 0)
			return error;
		got = call.reply.left;
		buffer_add(out, call.reply.at, got);
	}
	return out->failed ? -ENOMEM : 0;
}

static int call_for_struct(struct net_client *client, struct wire_call *call, void *out, size_t size)
{
	int error = wire_call(client->wire, call);
	if (error < 0)
		return error;
	cursor_copy(&call->reply, out, size);
	return cursor_finished(&call->reply) ? 0 : -EIO;
}

int net_client_describe(struct net_client *client, struct network_layout *out)
{
	SCOPED_WIRE_CALL struct wire_call call = wire_call_of(NET_DESCRIBE);
	int error = call_for_struct(client, &call, out, sizeof *out);
	return error || (out->interface_count <= LAYOUT_MAX_INTERFACES &&
			 out->address_count <= LAYOUT_MAX_ADDRESSES)
		       ? error
		       : -EIO;
}

int net_client_route(struct net_client *client, const struct ip_endpoint *target, struct ip_address *source)
{
	SCOPED_WIRE_CALL struct wire_call call = wire_call_of(NET_ROUTE);
	buffer_add(&call.request, target, sizeof *target);
	return call_for_struct(client, &call, source, sizeof *source);
}

int net_client_connect_shared(struct net_client *client, struct ip_endpoint *source,
			      const struct ip_endpoint *target)
{
	SCOPED_WIRE_CALL struct wire_call call = wire_call_of(NET_CONNECT_SHARED);
	buffer_add(&call.request, source, sizeof *source);
	buffer_add(&call.request, target, sizeof *target);
	int stream = call_for_descriptor(client, &call);
	if (stream >= 0)
		cursor_copy(&call.reply, source, sizeof *source);
	return stream;
}

int net_client_bind(struct net_client *client, struct ip_endpoint *endpoint, unsigned flags, uint64_t *handle)
{
	SCOPED_WIRE_CALL struct wire_call call = wire_call_of(NET_BIND);
	buffer_add(&call.request, endpoint, sizeof *endpoint);
	buffer_add_u8(&call.request, (uint8_t)flags);
	int channel = call_for_descriptor(client, &call);
	if (channel >= 0) {
		*handle = cursor_u64(&call.reply);
		endpoint->port = cursor_u16(&call.reply);
	}
	return channel;
}

int net_client_listen_shared(struct net_client *client, uint64_t handle, int backlog)
{
	SCOPED_WIRE_CALL struct wire_call call = wire_call_of(NET_LISTEN_SHARED);
	buffer_add_u64(&call.request, handle);
	buffer_add_u32(&call.request, (uint32_t)backlog);
	int result = wire_call(client->wire, &call);
	return result < 0 ? result : 0;
}
