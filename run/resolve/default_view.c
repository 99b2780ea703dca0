#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "policy/path.h"
#include "policy/variables.h"
#include "run/resolve/defaults.h"

#define NOBODY 65534

// docs/policy.md publishes this list. Files that often hold tokens, such as npmrc, pip.conf, gitconfig and
// Maven's settings.xml, are left out on purpose.
static const char *const system_paths[] = {
	"/usr",
	"/bin",
	"/sbin",
	"/lib*",
	"/etc/ld.so.cache",
	"/etc/ld.so.conf",
	"/etc/ld.so.conf.d",
	"/etc/alternatives",
	"/etc/ssl/certs",
	"/etc/ssl/cert.pem",
	"/etc/ssl/openssl.cnf",
	"/etc/ca-certificates",
	"/etc/pki/ca-trust",
	"/etc/pki/tls/certs",
	"/etc/pki/tls/cert.pem",
	"/etc/pki/tls/openssl.cnf",
	"/etc/crypto-policies",
	"/etc/gnutls/config",
	"/etc/localtime",
	"/etc/timezone",
	"/etc/locale.alias",
	"/etc/locale.conf",
	"/etc/fonts",
	"/etc/terminfo",
	"/etc/inputrc",
	"/etc/os-release",
	"/etc/debian_version",
	"/etc/services",
	"/etc/protocols",
	"/etc/host.conf",
	"/etc/mime.types",
	"/etc/shells",
	"/etc/python3*",
	"/etc/perl",
	"/etc/java*",
	"/etc/maven/m2.conf",
	"/etc/maven/logging",
	"/etc/R",
	"/etc/matplotlibrc",
	"/etc/fpc*.cfg",
	"/etc/gnucobol",
	"/etc/manpath.config",
	"/etc/groff",
	"/etc/vim",
	"/etc/chromium.d",
};

static const struct view_entry own_entries[] = {
	{VIEW_PROC, "/proc", .is_folder = true},
	{VIEW_SYS, "/sys", .is_folder = true},
	{VIEW_DEV, "/dev", .is_folder = true},
	{VIEW_SCRATCH, "/tmp", .mode = 01777, .is_folder = true, .writable = true},
	{VIEW_SCRATCH, "/var/tmp", .mode = 01777, .is_folder = true, .writable = true},
	{VIEW_SCRATCH, "/dev/shm", .mode = 01777, .is_folder = true, .writable = true},
	{VIEW_SCRATCH, "/run", .mode = 0755, .is_folder = true, .writable = true},
	{VIEW_SYMLINK, "/var/run", .text = "/run"},
	{VIEW_SYMLINK, "/etc/mtab", .text = "/proc/self/mounts"},
	{VIEW_TEXT, "/etc/hostname", .text = SANDBOX_HOSTNAME "\n"},
	{VIEW_TEXT, "/etc/hosts",
	 .text = "127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost "
		 "ip6-loopback\n127.0.1.1\t" SANDBOX_HOSTNAME "\n"},
	{VIEW_TEXT, "/etc/resolv.conf", .text = "nameserver " SANDBOX_RESOLVER "\n"},
	{VIEW_TEXT, "/etc/nsswitch.conf",
	 .text = "passwd: files\ngroup: files\nhosts: files dns\nprotocols: files\nservices: files\n"},
};

bool is_private_folder(const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(own_entries); i++)
		if (own_entries[i].kind == VIEW_SCRATCH && strcmp(own_entries[i].at, path) == 0)
			return true;
	return false;
}

bool is_kernel_path(const char *path)
{
	return path_below(path, "/proc") || path_below(path, "/sys") ||
	       (path_below(path, "/dev") && !path_below(path, "/dev/shm"));
}

int view_add_grant(struct policy *policy, const char *path, mode_t mode, const char *at,
		   enum grant_access access)
{
	struct view_entry entry = {VIEW_GRANT, at, .grant = (uint32_t)policy->files.count,
				   .is_folder = S_ISDIR(mode), .writable = access != GRANT_READ};
	int error = file_policy_add(&policy->files, path, access, entry.is_folder);
	return error < 0 ? error : view_put(&policy->workload.view, &entry);
}

int view_add_links(struct policy *policy, const struct strings *links)
{
	struct view *view = &policy->workload.view;
	for (size_t i = 0; i < links->count; i += 2) {
		struct view_entry link = {VIEW_SYMLINK, links->items[i], .text = links->items[i + 1]};
		const struct view_entry *taken = view_find(view, link.at);
		if (view_shows_in_place(policy, link.at) || is_kernel_path(link.at) ||
		    view_leads_through(view, link.at) || (taken && strcmp(taken->at, link.at) == 0))
			continue;
		if (view_put(view, &link) < 0)
			return -ENOMEM;
	}
	return 0;
}

static int add_system_path(struct policy *policy, const char *path)
{
	SCOPED_WALK struct walk host = {0};
	int error = walk_host(path, &host);
	if (error < 0 || !(S_ISDIR(host.mode) || S_ISREG(host.mode)) || is_kernel_path(host.path))
		return error == -ENOMEM ? error : 0;
	error = view_shows_in_place(policy, host.path)
			? 0
			: view_add_grant(policy, host.path, host.mode, host.path, GRANT_READ);
	return error < 0 ? error : view_add_links(policy, &host.links);
}

static int add_system_pattern(struct policy *policy, const char *pattern)
{
	glob_t found;
	int result = glob(pattern, 0, NULL, &found);
	int error = result == GLOB_NOSPACE ? -ENOMEM : 0;
	for (size_t i = 0; result == 0 && error == 0 && i < found.gl_pathc; i++)
		error = add_system_path(policy, found.gl_pathv[i]);
	globfree(&found);
	return error;
}

int default_view_add_system(struct policy *policy)
{
	int error = 0;
	for (size_t i = 0; error == 0 && i < ARRAY_SIZE(system_paths); i++)
		error = strchr(system_paths[i], '*') ? add_system_pattern(policy, system_paths[i])
						     : add_system_path(policy, system_paths[i]);
	for (size_t i = 0; i < policy->files.count; i++)
		policy->files.grants[i].role = GRANT_SYSTEM;
	struct view *view = &policy->workload.view;
	for (size_t i = 0; i < view->count; i++)
		view->entries[i].is_system = view->entries[i].kind == VIEW_GRANT;
	return error;
}

// Service accounts have homes such as /, /usr/sbin and /dev/null. An empty folder there would hide the
// system.
static bool can_be_home(const struct policy *policy, const char *path)
{
	const char *in_usr = path_below(path, "/usr");
	return !is_kernel_path(path) && !view_leads_through(&policy->workload.view, path) &&
	       !path_below(path, "/etc") && !(in_usr && !strchr(in_usr, '/')) && !strpbrk(path, ":\n");
}

static int choose_shell(const struct caller *caller, const struct policy *policy, struct account *out)
{
	const char *shell = variables_get(caller->environment, "SHELL");
	SCOPED_WALK struct walk walk = {0};
	int error = shell && shell[0] == '/' && !strpbrk(shell, ":\n") ? walk_view(policy, shell, &walk)
								       : -ENOENT;
	out->shell = error == 0 && S_ISREG(walk.mode) ? shell : "/bin/sh";
	return error == -ENOMEM ? error : 0;
}

int account_choose(const struct caller *caller, const struct policy *policy, struct account *out)
{
	uint32_t uid = policy->workload.uid;
	bool name_is_taken = strcmp(caller->name, "root") == 0 || strcmp(caller->name, "nobody") == 0;
	out->name = uid == caller->uid && !name_is_taken ? caller->name : FALLBACK_USER;
	if (uid == 0 || uid == NOBODY)
		out->name = uid == 0 ? "root" : "nobody";

	SCOPED_WALK struct walk home = {0};
	int error = walk_host(caller->home, &home);
	bool is_folder = error == 0 ? S_ISDIR(home.mode) : error == -ENOENT || error == -EACCES;
	memcpy(out->callers_home, home.path, sizeof(out->callers_home));
	snprintf(out->home, sizeof(out->home), "%s",
		 is_folder && can_be_home(policy, home.path) ? home.path : FALLBACK_HOME);
	return error == -ENOMEM ? error : choose_shell(caller, policy, out);
}

static int add_text(struct view *view, const char *at, const struct buffer *text)
{
	return text->failed ? -ENOMEM
			    : view_put(view, &(struct view_entry){VIEW_TEXT, at, .text = buffer_text(text)});
}

static int add_accounts(struct workload_policy *workload, const struct account *account)
{
	SCOPED_BUFFER struct buffer users = {0};
	SCOPED_BUFFER struct buffer groups = {0};
	if (workload->uid != 0)
		buffer_add_text(&users, "root:x:0:0:root:/root:/bin/sh\n");
	buffer_printf(&users, "%s:x:%u:%u:%s:%s:%s\n", account->name, workload->uid, workload->gid,
		      account->name, account->home, account->shell);
	if (workload->uid != NOBODY)
		buffer_printf(&users, "nobody:x:%d:%d:nobody:/nonexistent:/usr/sbin/nologin\n", NOBODY,
			      NOBODY);

	buffer_add_text(&groups, "root:x:0:\n");
	if (workload->gid != 0 && workload->gid != NOBODY)
		buffer_printf(&groups, "%s:x:%u:\n", workload->uid ? account->name : FALLBACK_USER,
			      workload->gid);
	buffer_printf(&groups, "nogroup:x:%d:\n", NOBODY);

	int error = add_text(&workload->view, "/etc/passwd", &users);
	return error < 0 ? error : add_text(&workload->view, "/etc/group", &groups);
}

// Root in an image keeps that image's accounts, which its package manager needs and adds to.
static bool keeps_accounts_of_image(const struct policy *policy)
{
	SCOPED_WALK struct walk walk = {0};
	return policy->workload.uid == 0 && walk_view(policy, "/etc/passwd", &walk) == 0;
}

int default_view_add_own(struct policy *policy, const struct account *account)
{
	struct view *view = &policy->workload.view;
	int error = view_put(view, &(struct view_entry){VIEW_SCRATCH, account->home, .mode = 0755,
							.is_folder = true, .writable = true});
	for (size_t i = 0; error == 0 && i < ARRAY_SIZE(own_entries); i++)
		error = view_put(view, &own_entries[i]);
	return error < 0 || keeps_accounts_of_image(policy) ? error
							    : add_accounts(&policy->workload, account);
}
