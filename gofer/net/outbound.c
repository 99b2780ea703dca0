#include "gofer/net/outbound.h"

#include <errno.h>
#include <stdio.h>
#include <sys/un.h>

#include "base/host.h"
#include "gofer/net/connection.h"
#include "gofer/net/names.h"

// With the flag that would lift it, if there is one short of pinning the name.
static void deny_address(const struct passage *passage, const struct ip_address *address)
{
	struct host_rule dialled = host_at(address, passage->target.port);
	if (deny_list_find(&passage->policy->deny, &dialled))
		passage_deny(passage, "connect", "network.deny", address_text(address).text);
	else if (address_classify(address) == ADDRESS_PRIVATE)
		passage_deny_with_fix(passage, "connect", "network.private", "--allow-private");
	else
		passage_deny(passage, "connect", "network.hosts", "the name resolves to an inward address");
}

static int route_to_name(const struct passage *passage, const struct known_name *known, struct route *out)
{
	for (size_t i = 0; i < known->addresses.count; i++) {
		const struct ip_address *address = &known->addresses.items[i];
		struct host_rule dialled = host_at(address, out->port);
		if (network_may_dial(passage->policy, &passage->target, address) &&
		    !deny_list_find(&passage->policy->deny, &dialled))
			address_list_add(&out->addresses, address);
	}
	if (out->addresses.count)
		return 0;
	// The list is empty if all were this host's own.
	deny_address(passage, known->addresses.count ? &known->addresses.items[0] : &(struct ip_address){0});
	return -EACCES;
}

static int find_route(const struct passage *passage, const struct known_name *known, struct route *out)
{
	const struct network_policy *policy = passage->policy;
	if (network_uses_proxy(policy, &passage->target)) {
		*out = (struct route){.port = policy->proxy.server.port, .is_proxy = true};
		return names_find_proxy(policy, &out->addresses) < 0 ? -EHOSTUNREACH : 0;
	}
	*out = (struct route){.port = passage->target.port};
	if (known)
		return route_to_name(passage, known, out);
	address_list_add(&out->addresses, &passage->target.address);
	return 0;
}

int outbound_connect(const struct network_policy *policy, const struct ip_endpoint *endpoint)
{
	const struct known_name *known = names_behind(&endpoint->address);
	struct host_rule target = known ? host_named(&known->name, endpoint->port)
					: host_at(&endpoint->address, endpoint->port);
	struct passage passage = passage_to(policy, &target);
	if (!network_rule_for(policy, &target)) {
		passage_deny_target(&passage, "connect");
		return -EACCES;
	}
	if (meter_is_exhausted()) {
		passage_deny(&passage, "connect", "network.upload", NULL);
		return -EACCES;
	}
	struct route route;
	int error = find_route(&passage, known, &route);
	return error ? error : connection_dial(&passage, &route);
}

int outbound_connect_socket(const struct network_policy *policy, uint32_t index)
{
	if (index >= policy->sockets.count)
		return -EACCES;
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	struct passage passage = {policy, .actor = report_actor()};
	snprintf(address.sun_path, sizeof(address.sun_path), "%s", policy->sockets.items[index]);
	// Reports name it by its path.
	memcpy(passage.target.name.text, address.sun_path, sizeof(address.sun_path));
	SCOPED_FD int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
		return host_error();
	passage_report(&passage, REPORT_CONNECT, NULL, NULL);
	return connection_adopt(&passage, take_fd(&fd));
}
