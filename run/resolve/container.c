#include "run/resolve/container.h"

#include <arpa/nameser.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/array.h"
#include "base/escape.h"
#include "policy/network_settings.h"
#include "run/changes/disk.h"
#include "run/limits/host_size.h"
#include "run/resolve/walk.h"

#define RESOLV_CONF "/etc/resolv.conf"
#define LARGEST_RESOLV_CONF (64 * KIB)

// The engine's own server may lie on the loopback, as Docker's does, and would look up any name.
static int take_nameserver(struct network_policy *network, const char *text, bool is_used)
{
	struct ip_endpoint server = {.port = NS_DEFAULTPORT};
	if (!address_parse(text, strcspn(text, " \t\r"), &server.address))
		return 0;
	struct host_rule host = host_at(&server.address, 0);
	bool is_dedicated = address_is_ipv4(&server.address) && server.address.bytes[15] != 1;
	if (address_is_loopback(&server.address) && is_dedicated)
		deny_list_add(&network->deny, &host);
	return is_used ? array_append(network->resolvers, network->resolver_count, server) : 0;
}

// What follows a line's keyword, or NULL if it has another.
static const char *value_of(const char *line, const char *keyword)
{
	size_t length = strlen(keyword),
	       gap = strncmp(line, keyword, length) == 0 ? strspn(line + length, " \t") : 0;
	return gap ? line + length + gap : NULL;
}

// The image's own file is passed over, since its servers could lead an allowed name anywhere.
static int read_engines_resolv_conf(const struct container *container, struct buffer *out)
{
	const char *source = NULL;
	for (size_t i = 0; i < container->mount_count; i++)
		if (strcmp(container->mounts[i].at, RESOLV_CONF) == 0)
			source = container->mounts[i].source;
	SCOPED_WALK struct walk real = {0};
	int error = source ? walk_host(source, &real) : -ENOENT;
	return error < 0 ? error : disk_read(AT_FDCWD, real.path, LARGEST_RESOLV_CONF, out);
}

// Under a policy the workload asks the Sentry's resolver, and the gofer asks the engine's servers. Options
// are dropped: with Kubernetes's ndots, every allowed name would first be tried, and refused, in each domain.
static int redirect_names(const struct container *container, struct policy *policy)
{
	struct network_policy *network = &policy->network;
	SCOPED_WALK struct walk place = {0};
	SCOPED_BUFFER struct buffer given = {0}, shown = {0};
	if (walk_view(policy, RESOLV_CONF, &place) == -ENOMEM ||
	    read_engines_resolv_conf(container, &given) == -ENOMEM)
		return -ENOMEM;
	int error = 0;
	bool names_servers = network->resolver_count;
	buffer_add_text(&shown, "nameserver " SANDBOX_RESOLVER "\n");
	for (char *rest = given.length ? given.data : NULL; error == 0 && rest;) {
		const char *line = strsep(&rest, "\n"), *server = value_of(line, "nameserver");
		if (server)
			error = take_nameserver(network, server, !names_servers);
		else if (value_of(line, "search"))
			buffer_printf(&shown, "%s\n", line);
	}
	if (error == 0 && !network->resolver_count)
		error = take_nameserver(network, "127.0.0.1", true);
	if (error < 0 || shown.failed)
		return -ENOMEM;
	return view_put(&policy->workload.view,
			&(struct view_entry){VIEW_TEXT, place.path, .text = buffer_text(&shown)});
}

static int share_network(const struct container *container, const struct persona *persona,
			 struct policy *policy)
{
	struct network_policy *network = &policy->network;
	policy->workload.container.network_share = network->share =
		container->has_policy ? SHARE_LOOPBACK : SHARE_ALL;
	network->may_bind_reserved = !persona->is_set || persona->bounding >> CAP_NET_BIND_SERVICE & 1;
	int error = container->has_policy ? redirect_names(container, policy) : 0;
	if (error == 0)
		error = network_allow_secret_hosts(network);
	return error < 0 ? error : deny_list_index(&network->deny);
}

static int copy_name(char out[HOST_NAME_MAX + 1], const char *name, struct failure *failure)
{
	if (name && snprintf(out, HOST_NAME_MAX + 1, "%s", name) > HOST_NAME_MAX)
		return refuse(failure, "the name %s is longer than %d bytes", escaped(name).text,
			      HOST_NAME_MAX);
	return 0;
}

static int describe(const struct settings *settings, struct workload_policy *workload,
		    struct failure *failure)
{
	workload->container.is_container = true;
	workload->limits = settings->limits;
	limits_apply_defaults(&workload->limits, host_memory_bytes());
	workload->folder = mem_strdup("/");
	int error = copy_name(workload->container.hostname, settings->container->hostname, failure);
	if (error == 0)
		error = copy_name(workload->container.domainname, settings->container->domainname, failure);
	return workload->folder ? error : -ENOMEM;
}

int container_resolve(struct settings *settings, const struct job *job, struct policy *out,
		      struct failure *failure)
{
	out->network = settings->network;
	settings->network = (struct network_policy){0};
	if (settings->path_count || out->network.sockets.count)
		return refuse(failure,
			      "a container's policy cannot grant paths or sockets; mount them instead");
	SCOPED_MOUNT_NAMES struct mount_names written = {0};
	int error = describe(settings, &out->workload, failure);
	if (error == 0)
		error = container_build_view(settings->container, out, &written, failure);
	if (error == 0)
		error = container_resolve_rules(&settings->files, &written, out);
	if (error == 0)
		error = share_network(settings->container, &job->persona, out);
	out->files.creator = (struct file_owner){job->persona.is_set, job->persona.uid, job->persona.gid};
	return error == -ENOMEM ? out_of_memory(failure) : error;
}
