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
#include "policy/glob.h"
#include "policy/network_settings.h"
#include "policy/path.h"
#include "run/changes/disk.h"
#include "run/limits/host_size.h"
#include "run/resolve/walk.h"

#define RESOLV_CONF "/etc/resolv.conf"
#define LARGEST_RESOLV_CONF (64 * KIB)

// Adds a glob for a host path and what follows it.
static int add_host_glob(struct strings *out, bool is_exception, const char *host, const char *rest)
{
	SCOPED_BUFFER struct buffer glob = {0};
	buffer_add(&glob, "!", is_exception);
	glob_add_literal(&glob, host[1] || !*rest ? host : "");
	buffer_add_text(&glob, rest);
	return glob.failed ? -ENOMEM : strings_add(out, buffer_text(&glob));
}

// Whether the glob matches the place, or a folder above it.
static bool covers(const char *glob, const char *at)
{
	for (const char *end = at; *end;) {
		end += 1 + strcspn(end + 1, "/");
		if (glob_matches(glob, at + 1, (size_t)(end - at - 1), GLOB_IS_FOLDER))
			return true;
	}
	return false;
}

// The part of an absolute glob that is left for what lies below the place, or NULL. Its first `**` can stand
// for any of the place's names.
static const char *rest_below(const char *glob, const char *at)
{
	const char *rest = glob;
	for (const char *name = at; name && name[1]; name = strchr(name + 1, '/')) {
		if (!*rest || strncmp(rest, "/**", strlen("/**")) == 0)
			break;
		rest += 1 + strcspn(rest + 1, "/");
	}
	return *rest && glob_may_match_below(glob, at + 1, 0) ? rest : NULL;
}

// The gofer knows host paths only, so an absolute glob is repeated for each mount that it reaches into.
static int add_inside_glob(const struct policy *policy, bool is_exception, const char *glob,
			   struct strings *out)
{
	const struct view *view = &policy->workload.view;
	int error = 0;
	for (const struct view_entry *entry = view->entries;
	     error == 0 && entry < view->entries + view->count; entry++) {
		const char *rest = entry->at[1] && covers(glob, entry->at) ? "" : rest_below(glob, entry->at);
		if (entry->kind == VIEW_GRANT && rest)
			error = add_host_glob(out, is_exception, policy->files.grants[entry->grant].path,
					      rest);
	}
	return error;
}

static int resolve_glob(const struct policy *policy, const char *text, bool lifts, struct strings *out)
{
	bool is_exception = text[0] == '!';
	const char *glob = text + is_exception;
	if (glob[0] != '/')
		return strings_add(out, text);
	int error = add_inside_glob(policy, is_exception, glob, out);
	// A rule also holds where its start really leads, as /lib does to /usr/lib.
	if (error < 0 || lifts != is_exception)
		return error;
	SCOPED_WALK struct walk walk = {0};
	SCOPED_BUFFER struct buffer real = {0};
	error = walk_glob(policy, glob, &walk, &real);
	return error == 0 && walk.links.count ? add_inside_glob(policy, is_exception, buffer_text(&real), out)
					      : error;
}

static int resolve_globs(const struct policy *policy, const struct strings *globs, bool lifts,
			 struct strings *out)
{
	int error = 0;
	for (size_t i = 0; error == 0 && i < globs->count; i++)
		error = resolve_glob(policy, globs->items[i], lifts, out);
	return error;
}

// The masks' own rules come last, so that no exception undoes them.
static int resolve_file_rules(const struct file_settings *asked, struct policy *policy)
{
	struct file_policy *files = &policy->files;
	SCOPED_STRINGS struct strings masks = files->deny;
	files->deny = (struct strings){0};
	if (resolve_globs(policy, &asked->deny, false, &files->deny) < 0 ||
	    resolve_globs(policy, &asked->protect, false, &files->protect) < 0 ||
	    resolve_globs(policy, &asked->unprotect, true, &files->unprotect) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < masks.count; i++)
		if (strings_add(&files->deny, masks.items[i]) < 0)
			return -ENOMEM;
	return 0;
}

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
	int error = describe(settings, &out->workload, failure);
	if (error == 0)
		error = container_build_view(settings->container, out, failure);
	if (error == 0)
		error = resolve_file_rules(&settings->files, out);
	if (error == 0)
		error = share_network(settings->container, &job->persona, out);
	out->files.creator = (struct file_owner){job->persona.is_set, job->persona.uid, job->persona.gid};
	return error == -ENOMEM ? out_of_memory(failure) : error;
}
