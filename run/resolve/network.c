#include "run/resolve/network.h"

#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "base/log.h"
#include "policy/variables.h"
#include "run/resolve/defaults.h"
#include "run/resolve/file_rules.h"

#define SOCKET_PATH_SIZE sizeof(((struct sockaddr_un *)NULL)->sun_path)

// The lower-case name comes first, as with curl.
static const char *either_variable(const struct caller *caller, const char *lower, const char *upper)
{
	const char *value = variables_get(caller->environment, lower);
	if (!value || !*value)
		value = variables_get(caller->environment, upper);
	return value ? value : "";
}

static int prepare_proxy(const struct caller *caller, struct network_policy *network, struct failure *failure)
{
	const char *url = either_variable(caller, "https_proxy", "HTTPS_PROXY");
	if (!*url || network->allow_count == 0)
		return 0;
	const char *problem = proxy_parse(url, &network->proxy);
	if (problem)
		return refuse(failure, "HTTPS_PROXY: %s; change or unset it", problem);
	// With resolvers of its own, the gofer does not read the host's hosts file.
	struct host_rule *server = &network->proxy.server;
	if (server->kind == HOST_NAME && host_rule_is_loopback(server)) {
		struct ip_address loopback = address_from_ipv4((uint8_t[]){127, 0, 0, 1});
		*server = host_at(&loopback, server->port);
	}
	return proxy_add_exceptions(&network->proxy, either_variable(caller, "no_proxy", "NO_PROXY"));
}

// It is shown at its own path. Neither it nor a symlink on the way may be the workload's to replace.
static int prepare_socket(struct policy *policy, uint32_t index, struct failure *failure)
{
	char **path = &policy->network.sockets.items[index];
	SCOPED_WALK struct walk host = {0};
	int error = walk_host(*path, &host);
	const char *problem = error < 0 ? strerror(-error) : NULL;
	if (!problem && (!S_ISSOCK(host.mode) || is_kernel_path(host.path)))
		problem = "it is not a socket outside /dev";
	if (!problem && strlen(host.path) >= SOCKET_PATH_SIZE)
		problem = "its path is longer than a socket's may be";
	if (!problem && walk_find_writable_link(&host, &policy->files))
		problem = "a symlink on the way to it lies in a writable grant; name its real path";
	if (problem)
		return refuse(failure, "network.sockets: cannot pass %s on: %s", escaped(*path).text,
			      problem);

	char *real = mem_strdup(host.path);
	if (!real)
		return -ENOMEM;
	mem_free(*path);
	*path = real;
	if (view_put(&policy->workload.view, &(struct view_entry){VIEW_SOCKET, real, .grant = index}) < 0 ||
	    view_add_links(policy, &host.links) < 0)
		return -ENOMEM;
	return file_rules_add_own(&policy->files, real);
}

static void notice_loopback_rules(const struct network_policy *network)
{
	for (size_t i = 0; i < network->allow_count; i++) {
		if (!host_rule_is_loopback(&network->allow[i].host))
			continue;
		log_notice("allowing the loopback does nothing, since inside it is the sandbox's own; "
			   "for the host's, use --add-host NAME=127.0.0.1 --allow NAME:PORT");
		return;
	}
}

int network_prepare(const struct settings *settings, const struct caller *caller, struct policy *policy,
		    struct failure *failure)
{
	struct network_policy *network = &policy->network;
	if (!network_is_open(network))
		return 0;
	policy->workload.has_published_ports = network->published_count && !settings->container;
	int error = prepare_proxy(caller, network, failure);
	for (uint32_t i = 0; error == 0 && !settings->container && i < network->sockets.count; i++)
		error = prepare_socket(policy, i, failure);
	if (error == 0)
		error = trust_prepare(settings, caller, policy);
	if (error == 0)
		error = secrets_prepare(caller, policy, failure);
	if (error == 0 && !settings->container)
		notice_loopback_rules(network);
	return error == -ENOMEM ? out_of_memory(failure) : error;
}
