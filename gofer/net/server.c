#include "gofer/net/server.h"

#include <errno.h>
#include <sys/resource.h>

#include "gofer/net/connection.h"
#include "gofer/net/loop.h"
#include "gofer/net/names.h"
#include "gofer/net/protocol.h"
#include "gofer/net/resolver.h"
#include "gofer/wire/server.h"
#include "platform/lockdown/filter.h"
#include "platform/lockdown/landlock.h"
#include "platform/lockdown/privileges.h"

// How long what the workload wrote just before it ended may take to leave.
#define DRAIN_TIME (500 * MILLISECOND)

extern const struct filter net_filter;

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

// Empty if the policy refuses.
static struct address_list addresses_to_dial(const struct network_policy *policy,
					     const struct ip_endpoint *target)
{
	struct address_list addresses = {0};
	const struct known_name *known = names_behind(&target->address);
	if (known && network_rule_for_name(policy, &known->name, target->port))
		addresses = known->addresses;
	else if (!known && network_rule_for_address(policy, target))
		address_list_add(&addresses, &target->address);
	return addresses;
}

static int open_connection(const struct network_policy *policy, struct wire_request *request)
{
	struct ip_endpoint target;
	cursor_copy(&request->body, target.address.bytes, sizeof target.address.bytes);
	target.port = cursor_u16(&request->body);
	if (!cursor_finished(&request->body))
		return -EPROTO;

	struct address_list addresses = addresses_to_dial(policy, &target);
	if (addresses.count == 0)
		return -EACCES;
	int stream = connection_open(&addresses, target.port);
	if (stream < 0)
		return stream;
	request->descriptor = stream;
	return 0;
}

static int handle(void *policy, struct wire_request *request)
{
	int result = -EOPNOTSUPP;
	loop_lock();
	if (request->operation == NET_RESOLVE)
		result = resolve(policy, request);
	else if (request->operation == NET_CONNECT)
		result = open_connection(policy, request);
	loop_unlock();
	return result;
}

// Each connection takes two descriptors. If this fails, fewer connections fit.
static void raise_descriptor_limit(void)
{
	struct rlimit limit;
	if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

int net_server_prepare(const struct network_policy *policy)
{
	raise_descriptor_limit();
	int result = privileges_drop(0);
	if (result >= 0)
		result = privileges_hide_memory();
	if (result >= 0)
		result = resolver_start(policy);
	if (result >= 0)
		result = landlock_enter(&(struct landlock_rules){.may_connect = true});
	return result < 0 ? result : filter_install(&net_filter);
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
