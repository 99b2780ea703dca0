#include "gofer/net/inbound.h"

#include <netinet/in.h>

#include "base/alloc.h"
#include "base/host.h"
#include "gofer/net/connection.h"

static struct loop_watch *listeners; // one for each published port
static size_t listener_count, next_listener;
static int doorbell = -1;

// If it is full, the Sentry has yet to hear an earlier ring.
static void ring(struct loop_watch *watch, uint32_t events)
{
	send(doorbell, "", 1, MSG_NOSIGNAL);
}

static int listen_at(const struct ip_endpoint *endpoint)
{
	struct sockaddr_storage address;
	socklen_t size = endpoint_to_socket_address(endpoint, &address);
	int yes = 1;
	SCOPED_FD int fd = socket(address.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes)) < 0 ||
	    (address.ss_family == AF_INET6 &&
	     setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &yes, sizeof(yes)) < 0) ||
	    bind(fd, (struct sockaddr *)&address, size) < 0 || listen(fd, SOMAXCONN) < 0)
		return host_error();
	dial_tune(fd);
	return take_fd(&fd);
}

int inbound_start(const struct network_policy *policy, struct failure *failure)
{
	// A container binds its ports itself.
	if (policy->share != SHARE_NOTHING)
		return 0;
	listeners = mem_alloc_array(policy->published_count, sizeof(*listeners));
	if (!listeners)
		return out_of_memory(failure);
	for (; listener_count < policy->published_count; listener_count++) {
		const struct ip_endpoint *endpoint = &policy->published[listener_count].outside;
		int fd = listen_at(endpoint);
		if (fd < 0)
			return refuse(failure,
				      "network.publish: cannot listen on %s: %s; choose another port",
				      endpoint_text(endpoint).text, strerror(-fd));
		listeners[listener_count] = (struct loop_watch){fd, ring};
	}
	return 0;
}

int inbound_open_doorbell(void)
{
	int ends[2];
	if (doorbell >= 0)
		return -EBUSY;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0)
		return host_error();
	doorbell = ends[0];
	SCOPED_FD int theirs = ends[1];
	int error = 0;
	for (size_t i = 0; i < listener_count && !error; i++)
		error = loop_watch_set(&listeners[i], EPOLLIN | EPOLLET);
	return error ? error : take_fd(&theirs);
}

int inbound_accept(const struct network_policy *policy, uint16_t *port)
{
	for (size_t tried = 0; tried < listener_count; tried++) {
		size_t index = next_listener++ % listener_count;
		int fd = accept4(listeners[index].fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
		if (fd < 0)
			continue;
		const struct published_port *published = &policy->published[index];
		struct passage passage = {
			policy, .target = host_at(&published->outside.address, published->outside.port)};
		*port = published->inside;
		return connection_adopt(&passage, fd);
	}
	return -EAGAIN;
}
