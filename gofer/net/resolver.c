#include "gofer/net/resolver.h"

// The calls that every supported version has; the newest versions would warn of them.
#define CARES_NO_DEPRECATED
#include <sys/select.h>

#include <ares.h>
#include <arpa/nameser.h>
#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "base/list.h"
#include "gofer/net/hosts_file.h"
#include "gofer/net/loop.h"

#define FIRST_TIMEOUT_MS 2000
#define TRIES 2
#define ADDRESSES_PER_FAMILY (ADDRESS_LIST_MAX / 2)

struct resolver_socket {
	struct list_node link;
	struct loop_watch watch;
};

// The query for one family's addresses.
struct query {
	int type;
	bool done;
	int status; // an ARES_* code
	struct resolution result;
};

static ares_channel channel;
static struct list sockets;

static void socket_ready(struct loop_watch *watch, uint32_t events)
{
	ares_process_fd(channel, events & (EPOLLIN | EPOLLERR | EPOLLHUP) ? watch->fd : ARES_SOCKET_BAD,
			events & EPOLLOUT ? watch->fd : ARES_SOCKET_BAD);
}

static struct resolver_socket *socket_for(int fd)
{
	list_for_each(socket, &sockets, struct resolver_socket, link) {
		if (socket->watch.fd == fd)
			return socket;
	}
	struct resolver_socket *socket = mem_alloc(sizeof *socket);
	if (socket) {
		socket->watch = (struct loop_watch){fd, socket_ready};
		list_append(&sockets, &socket->link);
	}
	return socket;
}

// The queries on a socket that cannot be watched time out.
static void socket_changed(void *unused, ares_socket_t fd, int readable, int writable)
{
	struct resolver_socket *socket = socket_for(fd);
	uint32_t events = (readable ? EPOLLIN : 0) | (writable ? EPOLLOUT : 0);
	if (!socket || (events && loop_watch_set(&socket->watch, events) == 0))
		return;
	loop_watch_stop(&socket->watch);
	list_remove(&socket->link);
	mem_free(socket);
}

static int use_resolvers(const struct ip_endpoint *resolvers, size_t count)
{
	SCOPED_MEM struct ares_addr_port_node *nodes = mem_alloc_array(count, sizeof *nodes);
	if (!nodes)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++) {
		struct sockaddr_storage address;
		endpoint_to_socket_address(&resolvers[i], &address);
		nodes[i].family = address.ss_family;
		if (address.ss_family == AF_INET)
			nodes[i].addr.addr4 = ((struct sockaddr_in *)&address)->sin_addr;
		else
			memcpy(&nodes[i].addr.addr6, resolvers[i].address.bytes, sizeof nodes[i].addr.addr6);
		nodes[i].udp_port = nodes[i].tcp_port = resolvers[i].port;
		nodes[i].next = i + 1 < count ? &nodes[i + 1] : NULL;
	}
	return ares_set_servers_ports(channel, nodes) == ARES_SUCCESS ? 0 : -EINVAL;
}

int resolver_start(const struct network_policy *policy)
{
	struct ares_options options = {
		.timeout = FIRST_TIMEOUT_MS, .tries = TRIES, .sock_state_cb = socket_changed};
	int given = ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_SOCK_STATE_CB;
	if (ares_library_init(ARES_LIB_INIT_ALL) != ARES_SUCCESS ||
	    ares_init_options(&channel, &options, given) != ARES_SUCCESS)
		return -EIO;
	if (policy->resolver_count)
		return use_resolvers(policy->resolvers, policy->resolver_count);
	return hosts_file_load("/etc/hosts", policy);
}

static void add_record(struct resolution *result, struct ip_address address, int seconds)
{
	address_list_add(&result->addresses, &address);
	result->lifetime = min_i64(result->lifetime, seconds * SECOND);
}

static int parse_ipv4(const unsigned char *reply, int length, struct resolution *result)
{
	struct ares_addrttl records[ADDRESSES_PER_FAMILY];
	int count = ADDRESSES_PER_FAMILY;
	int status = ares_parse_a_reply(reply, length, NULL, records, &count);
	for (int i = 0; status == ARES_SUCCESS && i < count; i++)
		add_record(result, address_from_ipv4(&records[i].ipaddr), records[i].ttl);
	return status;
}

static int parse_ipv6(const unsigned char *reply, int length, struct resolution *result)
{
	struct ares_addr6ttl records[ADDRESSES_PER_FAMILY];
	int count = ADDRESSES_PER_FAMILY;
	int status = ares_parse_aaaa_reply(reply, length, NULL, records, &count);
	for (int i = 0; status == ARES_SUCCESS && i < count; i++) {
		struct ip_address address;
		memcpy(address.bytes, &records[i].ip6addr, sizeof address.bytes);
		add_record(result, address, records[i].ttl);
	}
	return status;
}

static void query_finished(void *argument, int status, int timeouts, unsigned char *reply, int length)
{
	struct query *query = argument;
	if (status == ARES_SUCCESS)
		status = (query->type == ns_t_a ? parse_ipv4 : parse_ipv6)(reply, length, &query->result);
	query->status = status;
	query->done = true;
	loop_wake_all();
}

// Whoever waits also drives the retries, so the loop needs no timer.
static void await(const struct query *query)
{
	while (!query->done) {
		struct timeval longest = {.tv_sec = 1}, room;
		const struct timeval *wait = ares_timeout(channel, &longest, &room);
		loop_sleep(deadline_after(wait->tv_sec * SECOND + wait->tv_usec * MICROSECOND));
		ares_process_fd(channel, ARES_SOCKET_BAD, ARES_SOCKET_BAD);
	}
}

int resolver_find(const struct hostname *name, struct resolution *out)
{
	*out = (struct resolution){.lifetime = NEVER};
	hosts_file_find(name, &out->addresses);
	if (out->addresses.count)
		return 0;

	struct query queries[] = {{.type = ns_t_a, .result = *out}, {.type = ns_t_aaaa, .result = *out}};
	for (size_t i = 0; i < ARRAY_SIZE(queries); i++)
		ares_query(channel, name->text, ns_c_in, queries[i].type, query_finished, &queries[i]);

	int error = -ENOENT;
	for (const struct query *query = queries; query < queries + ARRAY_SIZE(queries); query++) {
		await(query);
		for (size_t i = 0; i < query->result.addresses.count; i++)
			address_list_add(&out->addresses, &query->result.addresses.items[i]);
		out->lifetime = min_i64(out->lifetime, query->result.lifetime);
		if (query->status != ARES_SUCCESS && query->status != ARES_ENOTFOUND &&
		    query->status != ARES_ENODATA)
			error = -EAGAIN;
	}
	return out->addresses.count ? 0 : error;
}
