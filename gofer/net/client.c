#include "gofer/net/client.h"

#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "base/host.h"
#include "gofer/net/protocol.h"
#include "gofer/wire/client.h"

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

int net_client_connect(struct net_client *client, const struct in6_addr *address, uint16_t port)
{
	SCOPED_WIRE_CALL struct wire_call call = wire_call_of(NET_CONNECT);
	buffer_add(&call.request, address, sizeof *address);
	buffer_add_u16(&call.request, port);
	int error = wire_call(client->wire, &call);
	if (error < 0)
		return error;
	return call.descriptor >= 0 ? take_fd(&call.descriptor) : -EIO;
}
