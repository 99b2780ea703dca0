#include "sentry/net/published.h"

#include <errno.h>
#include <sys/epoll.h>

#include "base/host.h"
#include "gofer/net/client.h"
#include "sentry/net/interfaces.h"
#include "sentry/net/network.h"
#include "sentry/net/tcp.h"

#define FIRST_CLIENT_PORT 61000

static struct host_watch doorbell;
static struct fiber *porter;
static bool has_rung; // a call to the gofer may swallow the wake-up itself

// The host's client seems to be a local one, at the address where the server listens.
static struct inet_socket *find_listener(struct ip_endpoint *client, struct ip_endpoint *server)
{
	static uint16_t arrivals;
	struct ip_address loopback = address_from_ipv4(&(in_addr_t){htonl(INADDR_LOOPBACK)});
	const struct interface_address *own = interface_first_address(interface_outward(), true);
	const struct ip_address addresses[] = {loopback, {.bytes[15] = 1}, own ? own->address : loopback};
	client->port = FIRST_CLIENT_PORT + arrivals++ % (UINT16_MAX - FIRST_CLIENT_PORT);
	struct inet_socket *listener = NULL;
	for (size_t i = 0; i < ARRAY_SIZE(addresses) && !listener; i++) {
		client->address = server->address = addresses[i];
		listener = inet_find(IPPROTO_TCP, client, server);
	}
	return listener;
}

// The listener's backlog does not apply: the host has accepted already, and the gofer caps the connections.
static void deliver(int stream, uint16_t port)
{
	SCOPED_FD int fd = stream;
	struct ip_endpoint client, server = {.port = port};
	struct inet_socket *listener = find_listener(&client, &server);
	if (listener)
		outside_admit(&listener->socket, take_fd(&fd), &client, &server);
}

static void admit_arrivals(void *unused)
{
	for (;;) {
		has_rung = false;
		char rings[256];
		while (recv(doorbell.fd, rings, sizeof(rings), MSG_DONTWAIT) > 0)
			continue;
		uint16_t port;
		// After any other failure that connection is gone, and the next may fare better.
		for (int stream;
		     (stream = net_client_accept(network_gofer(), &port)) != -EAGAIN && stream != -EIO;)
			if (stream >= 0)
				deliver(stream, port);
		while (!has_rung)
			fiber_sleep(NEVER);
	}
}

static void wake_porter(struct host_watch *watch, uint32_t events)
{
	has_rung = true;
	fiber_wake(porter);
}

int published_start(int fd)
{
	doorbell.ready = wake_porter;
	porter = fiber_start(admit_arrivals, NULL);
	return porter ? host_watch_start(&doorbell, fd, EPOLLIN) : -ENOMEM;
}
