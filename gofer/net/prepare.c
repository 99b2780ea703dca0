// The net gofer's start: all that needs the host's files or a new port, and then the lockdown.
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <linux/openat2.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "base/host.h"
#include "gofer/net/authority.h"
#include "gofer/net/inbound.h"
#include "gofer/net/layout.h"
#include "gofer/net/resolver.h"
#include "gofer/net/secrets.h"
#include "gofer/net/server.h"
#include "gofer/net/tls.h"
#include "gofer/net/trust.h"
#include "platform/lockdown/filter.h"
#include "platform/lockdown/landlock.h"
#include "platform/lockdown/privileges.h"

// What all connections together may hold. Past it, the one that wants more is reset.
#define CONNECTION_MEMORY (512 * MIB)
// Large enough that a connection's buffers are not given back to the host and asked for again all the time.
#define HEAP_SLACK (4 * MIB)

extern const struct filter net_filter, net_local_filter, net_sharing_filter, net_sharing_local_filter;

static void prepare_process(void)
{
	// Each connection takes two descriptors. If this fails, fewer connections fit.
	struct rlimit limit;
	if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
	mallopt(M_ARENA_MAX, 1);
	mallopt(M_MMAP_THRESHOLD, HEAP_SLACK);
	mallopt(M_TRIM_THRESHOLD, HEAP_SLACK);
	mem_set_cap(mem_in_use() + CONNECTION_MEMORY);
}

static int prepare_tls(struct network_policy *policy, struct failure *failure)
{
	bool inspects = network_inspects_any(policy);
	if (inspects && (authority_start() < 0 || tls_start() < 0 || secrets_start(policy) < 0))
		return refuse(failure, "OpenSSL cannot make this run's certificate authority");
	return inspects || policy->trusted.length ? trust_start(policy, failure) : 0;
}

struct grants {
	struct landlock_grant *items;
	size_t count;
};

static void grant_folder_of(char *path, struct grants *grants)
{
	int fd = open(dirname(path), O_PATH | O_CLOEXEC);
	if (fd >= 0)
		grants->items[grants->count++] = (struct landlock_grant){fd, LANDLOCK_READ};
}

// A secret's file is often replaced rather than rewritten, so the grant has to be for its folder, and if it
// is a symlink, for its target's too.
static int enter_domain(const struct network_policy *policy)
{
	SCOPED_MEM struct landlock_grant *items = mem_alloc_array(2 * policy->secret_count, sizeof(*items));
	struct grants grants = {items, 0};
	if (!items)
		return -ENOMEM;
	for (size_t i = 0; i < policy->secret_count; i++) {
		char path[PATH_MAX];
		if (!policy->secrets[i].file || !realpath(policy->secrets[i].file, path))
			continue;
		grant_folder_of(path, &grants);
		snprintf(path, sizeof(path), "%s", policy->secrets[i].file);
		grant_folder_of(path, &grants);
	}
	int result = landlock_enter(&(struct landlock_rules){items, grants.count, .may_connect = true,
							     .may_bind = policy->share != SHARE_NOTHING});
	for (size_t i = 0; i < grants.count; i++)
		host_close(&items[i].fd);
	return result;
}

static bool needs_local_access(const struct network_policy *policy)
{
	for (size_t i = 0; i < policy->secret_count; i++)
		if (policy->secrets[i].file)
			return true;
	return policy->sockets.count;
}

static const struct filter *choose_filter(const struct network_policy *policy)
{
	if (policy->share == SHARE_NOTHING)
		return needs_local_access(policy) ? &net_local_filter : &net_filter;
	return needs_local_access(policy) ? &net_sharing_local_filter : &net_sharing_filter;
}

// As a mount does, this holds on to the socket itself. Its name may lie in a volume, where a container could
// put a symlink to another.
static int pin_socket(char **path, struct failure *failure)
{
	struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
	long fd = host_result(syscall(SYS_openat2, AT_FDCWD, *path, &how, sizeof how));
	if (fd < 0)
		return refuse(failure, "cannot mount %s: %s", escaped(*path).text, strerror((int)-fd));
	mem_free(*path);
	*path = mem_printf("/proc/self/fd/%ld", fd);
	return *path ? 0 : out_of_memory(failure);
}

static int prepare_sharing(struct network_policy *policy, struct failure *failure)
{
	layout_start();
	int error = 0;
	for (size_t i = 0; !error && i < policy->sockets.count; i++)
		error = pin_socket(&policy->sockets.items[i], failure);
	return error;
}

static int conclude(int result, struct failure *failure)
{
	return result < 0 ? refuse(failure, "the net gofer cannot start: %s", strerror(-result)) : 0;
}

int net_server_prepare(struct network_policy *policy, struct failure *failure)
{
	prepare_process();
	meter_start(policy);
	int error = conclude(privileges_hide_memory(), failure);
	if (!error)
		error = inbound_start(policy, failure);
	if (!error)
		error = prepare_tls(policy, failure);
	if (!error && policy->share != SHARE_NOTHING)
		error = prepare_sharing(policy, failure);
	// With all shared there are no rules, so it looks nothing up.
	if (!error && policy->share != SHARE_ALL)
		error = conclude(resolver_start(policy), failure);
	if (error)
		return error;
	int result = privileges_drop(policy->may_bind_reserved ? CAPABILITY_BIT(CAP_NET_BIND_SERVICE) : 0);
	if (result >= 0)
		result = enter_domain(policy);
	if (result >= 0)
		result = filter_install(choose_filter(policy));
	return conclude(result, failure);
}
