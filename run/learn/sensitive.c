#include "run/learn/sensitive.h"

#include <string.h>

#include "base/alloc.h"
#include "policy/file_rules.h"
#include "policy/glob.h"
#include "policy/path.h"

// Matched at any depth of the whole path.
static const char *const secret_globs[] = {
	".env",
	".env.*",
	"*.pem",
	"*.key",
	"*.p12",
	"*.pfx",
	"*.kdbx",
	"id_rsa*",
	"id_ecdsa*",
	"id_ed25519*",
	"credentials",
	"credentials.*",
	"secrets",
	"secrets.*",
	"token",
	".*-token",
	"*_history",
	"keyrings",
	".password-store",
	".pgpass",
	".azure",
	".mozilla",
	".claude*",
	".codex",
	"**/.config/google-chrome",
	"**/.config/chromium",
	"**/.m2/settings.xml",
	"**/.gradle/gradle.properties",
	"etc/*shadow*",
	"etc/sudoers*",
	"etc/ssh",
	"etc/ssl/private",
	"./run",
	"var/run",
};

static const char *const shared_folders[] = {"/tmp", "/var/tmp", "/var/lib", "/var/log", "/dev/shm"};
static const char *const system_folders[] = {"/etc", "/usr", "/boot"};

static bool has_secret_name(const char *path)
{
	for (const char *end = path; *end;) {
		end = strchrnul(end + 1, '/');
		for (size_t i = 0; i < ARRAY_SIZE(secret_globs); i++)
			if (glob_matches(secret_globs[i], path + 1, (size_t)(end - path - 1),
					 GLOB_IS_FOLDER | GLOB_IGNORE_CASE))
				return true;
	}
	return false;
}

static bool touches_credentials(const char *home, const char *path)
{
	for (const char *const *name = credential_names; *name; name++) {
		SCOPED_MEM char *credential = path_clean(home, *name);
		if (!credential || path_below(path, credential) || path_below(credential, path))
			return true;
	}
	return false;
}

static bool is_too_wide(const char *home, const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(shared_folders); i++)
		if (strcmp(path, shared_folders[i]) == 0)
			return true;
	return !strchr(path + 1, '/') || path_below(home, path);
}

// Whether the host runs or obeys what is there.
static bool is_live(const struct file_policy *files, const char *home, const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(system_folders); i++)
		if (path_below(path, system_folders[i]))
			return true;
	struct grant everything = {"/", GRANT_WRITE, true, GRANT_PLAIN};
	struct file_policy as_if_granted = *files;
	as_if_granted.grants = &everything;
	as_if_granted.count = 1;
	const char *in_home = path_below(path, home);
	return file_rule_protecting(&as_if_granted, path, true).text || strstr(path, "/.git/") ||
	       (in_home && (path_below(in_home, ".config") || path_below(in_home, ".local") ||
			    path_below(in_home, "bin")));
}

const char *sensitive_path(const struct file_policy *files, const char *home, const char *path, bool writes)
{
	if (is_too_wide(home, path))
		return "it holds much else";
	if (file_rule_denying(files, path, true).text)
		return "it is denied";
	if (touches_credentials(home, path) || has_secret_name(path))
		return "it may hold secrets";
	return writes && is_live(files, home, path) ? "the host may run what is written there" : NULL;
}
