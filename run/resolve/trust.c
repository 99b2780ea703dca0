// Where programs look for the certificates that they trust. The net gofer makes the files' content.
#include <sys/stat.h>

#include "base/alloc.h"
#include "policy/trust_file.h"
#include "policy/variables.h"
#include "run/resolve/network.h"
#include "run/resolve/walk.h"

#define BUNDLE_PATH "/etc/sentryrun/ca-bundle.pem"
#define ADDED_PATH "/etc/sentryrun/ca-added.pem"
#define JAVA_PATH "/etc/sentryrun/cacerts"
#define JAVA_VARIABLE "JAVA_TOOL_OPTIONS"
#define JAVA_OPTIONS \
	"-Djavax.net.ssl.trustStore=" JAVA_PATH " -Djavax.net.ssl.trustStorePassword=" JAVA_STORE_PASSWORD

static const struct view_entry own_files[] = {
	{VIEW_TRUST, BUNDLE_PATH, .grant = TRUST_BUNDLE},
	{VIEW_TRUST, ADDED_PATH, .grant = TRUST_ADDED},
	{VIEW_TRUST, JAVA_PATH, .grant = TRUST_JAVA},
	{VIEW_TRUST, "/etc/chromium/policies/managed/sentryrun.json", .grant = TRUST_CHROMIUM},
	{VIEW_TRUST, "/etc/opt/chrome/policies/managed/sentryrun.json", .grant = TRUST_CHROMIUM},
};

// Of Debian, Fedora, SUSE and Alpine.
static const char *const system_bundles[] = {
	"/etc/ssl/certs/ca-certificates.crt",
	"/etc/pki/tls/certs/ca-bundle.crt",
	"/etc/ssl/ca-bundle.pem",
	"/etc/ssl/cert.pem",
};

static const char *const variables[][2] = {
	{"SSL_CERT_FILE", BUNDLE_PATH},      {"CURL_CA_BUNDLE", BUNDLE_PATH},
	{"REQUESTS_CA_BUNDLE", BUNDLE_PATH}, {"PIP_CERT", BUNDLE_PATH},
	{"GIT_SSL_CAINFO", BUNDLE_PATH},     {"CARGO_HTTP_CAINFO", BUNDLE_PATH},
	{"AWS_CA_BUNDLE", BUNDLE_PATH},      {"NODE_EXTRA_CA_CERTS", ADDED_PATH}, // npm too
	{"DENO_CERT", ADDED_PATH},
};

static bool is_host_file(const char *path)
{
	struct stat status;
	return path && path[0] == '/' && stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static int choose_system_bundle(const struct caller *caller, struct network_policy *network)
{
	// A container's variables are not the host's to obey.
	const char *path =
		network->share == SHARE_NOTHING ? variables_get(caller->environment, "SSL_CERT_FILE") : NULL;
	for (size_t i = 0; i < ARRAY_SIZE(system_bundles) && !is_host_file(path); i++)
		path = system_bundles[i];
	network->system_bundle = mem_strdup(path);
	return network->system_bundle ? 0 : -ENOMEM;
}

// For programs that heed no variable, or whose environment has been cleared.
static int redirect(struct policy *policy, const char *path, const char *target)
{
	SCOPED_WALK struct walk walk = {0};
	int error = walk_view(policy, path, &walk);
	if (error < 0 || !S_ISREG(walk.mode) ||
	    view_find(&policy->workload.view, walk.path)->kind != VIEW_GRANT)
		return error == -ENOMEM ? error : 0;
	return view_put(&policy->workload.view,
			&(struct view_entry){VIEW_SYMLINK, walk.path, .text = target});
}

static int show_files(struct policy *policy)
{
	int error = 0;
	for (size_t i = 0; error == 0 && i < ARRAY_SIZE(own_files); i++)
		error = view_put(&policy->workload.view, &own_files[i]);
	for (size_t i = 0; error == 0 && i < ARRAY_SIZE(system_bundles); i++)
		error = redirect(policy, system_bundles[i], BUNDLE_PATH);
	return error < 0 ? error : redirect(policy, "/etc/ssl/certs/java/cacerts", JAVA_PATH);
}

// What the policy sets itself stands. What it merely passes on names a file of the host's.
static int set_variables(const struct settings *settings, struct strings *environment)
{
	for (size_t i = 0; i < ARRAY_SIZE(variables); i++)
		if (!variables_get(settings->set_variables.items, variables[i][0]) &&
		    variables_set(environment, variables[i][0], variables[i][1]) < 0)
			return -ENOMEM;
	const char *given = variables_get(environment->items, JAVA_VARIABLE);
	SCOPED_MEM char *options = mem_printf("%s%s%s", JAVA_OPTIONS, given ? " " : "", given ? given : "");
	return options ? variables_set(environment, JAVA_VARIABLE, options) : -ENOMEM;
}

int trust_prepare(const struct settings *settings, const struct caller *caller, struct policy *policy)
{
	if (!network_inspects_any(&policy->network) && !policy->network.trusted.length)
		return 0;
	int error = choose_system_bundle(caller, &policy->network);
	if (error == 0)
		error = show_files(policy);
	return error < 0 ? error : set_variables(settings, &policy->workload.environment);
}
