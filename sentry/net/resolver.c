#include "sentry/net/resolver.h"

#include <errno.h>
#include <string.h>

#include "gofer/net/client.h"
#include "policy/policy.h"
#include "sentry/account/witness.h"
#include "sentry/net/dns.h"
#include "sentry/net/network.h"
#include "sentry/net/udp.h"

// Queries and connections at once. Past it they are dropped, and the client asks again.
#define SESSION_LIMIT 256
// Far more than one question with its options needs.
#define LONGEST_QUERY 4096

static size_t sessions;

bool resolver_is_at(const struct ip_endpoint *endpoint)
{
	struct ip_address own;
	return endpoint->port == NS_DEFAULTPORT && network_share() != SHARE_ALL &&
	       address_parse(SANDBOX_RESOLVER, strlen(SANDBOX_RESOLVER), &own) &&
	       address_equal(&endpoint->address, &own);
}

static ns_rcode look_up(const char *name, struct in_addr *address)
{
	if (!network_gofer())
		witness_refused_name(name);
	int error = network_gofer() ? net_client_resolve(network_gofer(), name, address) : -ENOENT;
	if (!error)
		return ns_r_noerror;
	return error == -ENOENT ? ns_r_nxdomain : ns_r_servfail;
}

// Adds the reply. False if there is none. Sleeps.
static bool answer(struct cursor message, struct buffer *reply)
{
	struct dns_query query;
	struct in_addr address;
	int code = dns_parse_query(message, &query);
	if (code < 0)
		return false;
	// Reverse lookups name no host that a policy could allow, and should not be recorded as denials.
	if (code == ns_r_noerror)
		code = query.type == ns_t_ptr ? ns_r_nxdomain : look_up(query.name, &address);
	dns_write_reply(&query, code, code == ns_r_noerror ? &address : NULL, reply);
	return !reply->failed;
}

static bool start_session(void (*serve)(void *), void *argument)
{
	bool started = sessions < SESSION_LIMIT && witness_start_fiber(serve, argument);
	sessions += started;
	return started;
}

static void serve_datagram(void *argument)
{
	SCOPED_DATAGRAM struct datagram *query = argument;
	SCOPED_BUFFER struct buffer bytes = {0};
	bool answered = answer(cursor_over(query->data, query->length), &bytes);
	struct datagram *reply = answered ? datagram_from_bytes(bytes.data, bytes.length) : NULL;
	if (reply) {
		reply->header = query->header;
		reply->header.source = query->header.destination;
		reply->header.destination = query->header.source;
		udp_deliver(reply);
	}
	sessions--;
}

void resolver_serve_datagram(struct datagram *query)
{
	if (!start_session(serve_datagram, query))
		datagram_free(query);
}

struct connection {
	struct socket *socket;
	struct fiber *fiber;
	struct waiter waiter;
};

static void wake_session(struct waiter *waiter, uint32_t events)
{
	fiber_wake(container_of(waiter, struct connection, waiter)->fiber);
}

// Sends or receives all of `data`. False if the connection ended first.
static bool transfer(struct socket *socket, long (*move)(struct socket *, struct message *), void *data,
		     size_t size)
{
	struct io io = io_from_local(NULL, data, size);
	struct message message = {.io = &io};
	while (io_left(&io)) {
		long result = move(socket, &message);
		if (result == -EAGAIN)
			fiber_sleep(NEVER);
		else if (result <= 0)
			return false;
	}
	return true;
}

// Over TCP, each message follows its length.
static bool serve_one(struct socket *socket)
{
	uint16_t length;
	char query[LONGEST_QUERY];
	if (!transfer(socket, socket->ops->receive, &length, sizeof(length)) ||
	    ntohs(length) > sizeof(query) || !transfer(socket, socket->ops->receive, query, ntohs(length)))
		return false;
	SCOPED_BUFFER struct buffer reply = {0};
	buffer_add_u16(&reply, 0);
	if (!answer(cursor_over(query, ntohs(length)), &reply))
		return false;
	length = htons(reply.length - sizeof(length));
	memcpy(reply.data, &length, sizeof(length));
	return transfer(socket, socket->ops->send, reply.data, reply.length);
}

static void serve_stream(void *argument)
{
	struct connection connection = {
		argument, fiber_self(), {.events = WAIT_ANY, .callback = wake_session}};
	connection.socket->accepted = true;
	wait_queue_add(&connection.socket->queue, &connection.waiter);
	while (serve_one(connection.socket))
		fiber_yield();
	wait_queue_remove(&connection.waiter);
	socket_close(connection.socket);
	sessions--;
}

void resolver_serve_stream(struct socket *connection)
{
	if (!start_session(serve_stream, connection))
		socket_close(connection);
}
