#include "gofer/net/sharing.h"

#include <arpa/nameser.h>
#include <errno.h>
#include <netinet/in.h>

#include "base/host.h"
#include "gofer/net/connection.h"
#include "gofer/net/ports.h"
#include "gofer/net/protocol.h"

#define LOOPBACK_DEVICE "lo"

// Under a policy no name server is asked directly, since it would look up any name.
bool sharing_allows(const struct network_policy *policy, const struct ip_endpoint *target)
{
	if (policy->share != SHARE_LOOPBACK || !address_is_loopback(&target->address))
		return policy->share == SHARE_ALL;
	struct passage passage = sharing_passage(policy, target);
	if (deny_list_find(&policy->deny, &passage.target))
		passage_deny(&passage, "connect", "network.deny", NULL);
	else if (target->port == NS_DEFAULTPORT)
		passage_deny(&passage, "connect", "network.dns",
			     "names are looked up through the sandbox's resolver");
	else
		return true;
	return false;
}

struct passage sharing_passage(const struct network_policy *policy, const struct ip_endpoint *peer)
{
	return (struct passage){policy, host_at(&peer->address, peer->port), report_actor(),
				.is_shared =
					policy->share == SHARE_ALL || address_is_loopback(&peer->address)};
}

int sharing_name_of(int fd, struct ip_endpoint *out)
{
	struct sockaddr_storage name = {0};
	if (getsockname(fd, (struct sockaddr *)&name, &(socklen_t){sizeof(name)}) < 0)
		return host_error();
	return endpoint_from_socket_address((struct sockaddr *)&name, out) ? 0 : -EAFNOSUPPORT;
}

static int open_socket(const struct ip_address *address, int type)
{
	return (int)host_result(socket(address_is_ipv4(address) ? AF_INET : AF_INET6,
				       type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

static bool set_option(int fd, int level, int name, bool is_on)
{
	return setsockopt(fd, level, name, &(int){is_on}, sizeof(int)) == 0;
}

bool sharing_set_reuse(int fd, unsigned flags)
{
	return set_option(fd, SOL_SOCKET, SO_REUSEADDR, flags & PORT_REUSES_ADDRESS) &&
	       set_option(fd, SOL_SOCKET, SO_REUSEPORT, flags & PORT_REUSES_PORT);
}

static bool set_options(int fd, bool is_ipv4, unsigned flags)
{
	// An IPv6 socket that also serves IPv4 hears of that family's refusals by that family's option.
	if (flags & PORT_IS_UDP && (!set_option(fd, IPPROTO_IP, IP_RECVERR, true) ||
				    !(is_ipv4 ? set_option(fd, IPPROTO_IP, IP_PKTINFO, true)
					      : set_option(fd, IPPROTO_IPV6, IPV6_RECVPKTINFO, true) &&
							set_option(fd, IPPROTO_IPV6, IPV6_RECVERR, true))))
		return false;
	return sharing_set_reuse(fd, flags) &&
	       set_option(fd, IPPROTO_IP, IP_FREEBIND, flags & PORT_BINDS_FREELY) &&
	       (is_ipv4 || set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, flags & PORT_IS_IPV6_ONLY));
}

// Under a policy, only a published port can be reached from beyond the loopback.
static bool limit_reach(const struct network_policy *policy, int fd, int type, uint16_t port)
{
	for (size_t i = 0; type == SOCK_STREAM && i < policy->published_count; i++)
		if (policy->published[i].inside == port)
			return true;
	return policy->share == SHARE_ALL ||
	       setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, LOOPBACK_DEVICE, sizeof(LOOPBACK_DEVICE)) == 0;
}

// Whoever answered the gofer's queries could lead an allowed name anywhere.
static bool is_resolvers_port(const struct network_policy *policy, uint16_t port)
{
	for (size_t i = 0; i < policy->resolver_count; i++)
		if (policy->resolvers[i].port == port)
			return true;
	return false;
}

int sharing_bind(const struct network_policy *policy, struct ip_endpoint *endpoint, unsigned flags)
{
	bool is_wildcard = address_is_unspecified(&endpoint->address);
	if (policy->share != SHARE_ALL &&
	    (policy->share != SHARE_LOOPBACK || !(is_wildcard || address_is_loopback(&endpoint->address))))
		return -EACCES;
	ports_sweep(endpoint->port);
	struct ip_endpoint wanted = *endpoint;
	int type = flags & PORT_IS_UDP ? SOCK_DGRAM : SOCK_STREAM;
	SCOPED_FD int fd = open_socket(&wanted.address, type);
	// The Sentry has IPv6 even where the host does not.
	if (fd == -EAFNOSUPPORT && is_wildcard && !(flags & PORT_IS_IPV6_ONLY)) {
		wanted.address = address_from_ipv4(&(in_addr_t){INADDR_ANY});
		fd = open_socket(&wanted.address, type);
	}
	if (fd < 0)
		return fd;
	struct sockaddr_storage name;
	socklen_t size = endpoint_to_socket_address(&wanted, &name);
	if (!set_options(fd, address_is_ipv4(&wanted.address), flags) ||
	    !limit_reach(policy, fd, type, wanted.port) || bind(fd, (struct sockaddr *)&name, size) < 0)
		return host_error();
	int error = sharing_name_of(fd, &wanted);
	if (!error && is_resolvers_port(policy, wanted.port))
		return -EACCES;
	endpoint->port = wanted.port;
	return error ? error : take_fd(&fd);
}

static int start_connecting(int fd, const struct ip_endpoint *target, struct ip_endpoint *source)
{
	struct sockaddr_storage name;
	socklen_t size = endpoint_to_socket_address(target, &name);
	long result = host_result(connect(fd, (struct sockaddr *)&name, size));
	return result < 0 && result != -EINPROGRESS ? (int)result : sharing_name_of(fd, source);
}

int sharing_connect(const struct network_policy *policy, struct ip_endpoint *source,
		    const struct ip_endpoint *target)
{
	if (!sharing_allows(policy, target))
		return -EACCES;
	ports_sweep(target->port);
	if (address_is_unspecified(&source->address) && address_is_ipv4(&target->address))
		source->address = address_from_ipv4(&(in_addr_t){INADDR_ANY});
	bool is_bound = source->port || !address_is_unspecified(&source->address);
	SCOPED_FD int fd = is_bound ? sharing_bind(policy, source, PORT_REUSES_ADDRESS)
				    : open_socket(&target->address, SOCK_STREAM);
	int error = fd < 0 ? fd : start_connecting(fd, target, source);
	if (error)
		return error;
	dial_tune(fd);
	struct passage passage = sharing_passage(policy, target);
	return connection_await(&passage, take_fd(&fd));
}

// Connecting a UDP socket sends nothing.
int sharing_route(const struct network_policy *policy, const struct ip_endpoint *target,
		  struct ip_address *source)
{
	struct ip_endpoint found = {0};
	SCOPED_FD int fd = policy->share == SHARE_ALL ? open_socket(&target->address, SOCK_DGRAM) : -EACCES;
	int error = fd < 0 ? fd : start_connecting(fd, target, &found);
	*source = found.address;
	return error == -EAFNOSUPPORT ? -ENETUNREACH : error;
}
