#include "policy/file_rules.h"

#include <string.h>

#include "policy/glob.h"
#include "policy/path.h"

const char *const credential_names[] = {
	".ssh",
	".aws",
	".gnupg",
	".kube",
	".netrc",
	".git-credentials",
	".npmrc",
	".pypirc",
	".cargo/credentials.toml",
	".docker/config.json",
	".config/gcloud",
	".config/gh",
	NULL,
};

// What the host's tools run or obey unasked. Each starts with a dot, so most names are passed over at once.
static const char *const protected_names[] = {
	".bashrc",     ".bash_profile", ".bash_login", ".bash_logout", ".bash_aliases", ".profile",
	".zshrc",      ".zshenv",       ".zprofile",   ".zlogin",      ".zlogout",      ".kshrc",
	".mkshrc",     ".cshrc",        ".tcshrc",     ".login",       ".logout",       ".config/fish",
	".envrc",      ".gitconfig",    ".gitmodules", ".ripgreprc",   ".mcp.json",     ".vscode",
	".idea",       ".claude",       ".codex",      ".cursor",      ".husky",        ".github/workflows",
	".config/git",
};

// Packages ship such files by the dozen, and no tool reads them there.
static const char *const package_folders[] = {"node_modules", "site-packages"};

static const char *next_name(const char *path)
{
	path = strchrnul(path, '/');
	return *path ? path + 1 : path;
}

const char *file_rules_below(const char *path, const char *folder)
{
	// Names with the same bytes need no folding.
	size_t same = 0;
	for (size_t i = 0; path[i] && path[i] == folder[i]; i++)
		same = path[i] == '/' ? i + 1 : same;
	for (path += same, folder += same; *folder; path = next_name(path), folder = next_name(folder))
		if (!*path || !glob_same_name(path, strcspn(path, "/"), folder, strcspn(folder, "/")))
			return NULL;
	return path;
}

// What a glob that is no host path sees of `path` from a grant; NULL if nothing. A granted file has its name.
static const char *seen_from(const struct grant *grant, const char *path)
{
	const char *rest = grant->role == GRANT_SYSTEM ? NULL : path_below(path, grant->path);
	return rest && !grant->is_folder ? rest - strlen(strrchr(grant->path, '/') + 1) - (*rest != '\0')
					 : rest;
}

// The glob that matches `path` up to `end`, from its anchor at `rest`. The last one to match decides.
static const char *match_at(const struct strings *globs, const char *path, const char *rest, const char *end,
			    unsigned flags)
{
	for (size_t i = globs->count; i-- > 0;) {
		bool is_exception = globs->items[i][0] == '!';
		const char *glob = globs->items[i] + is_exception;
		const char *start = glob[0] == '/' ? path + 1 : rest;
		if (start && start < end &&
		    glob_matches(glob, start, (size_t)(end - start),
				 is_exception ? flags & ~GLOB_IGNORE_CASE : flags))
			return is_exception ? NULL : glob;
	}
	return NULL;
}

static const char *match_from(const struct strings *globs, const char *path, const char *rest, unsigned flags)
{
	const char *glob = NULL;
	for (const char *end = path; *end && !glob;) {
		end += 1 + strcspn(end + 1, "/");
		glob = match_at(globs, path, rest, end, *end ? flags | GLOB_IS_FOLDER : flags);
	}
	return glob;
}

// The glob that matches the path or a folder above it, anchored at any grant.
static const char *covering_glob(const struct file_policy *policy, const struct strings *globs,
				 const char *path, bool is_folder, unsigned flags)
{
	if (globs->count == 0)
		return NULL;
	flags |= is_folder ? GLOB_IS_FOLDER : 0;
	bool has_anchor = false;
	for (size_t i = 0; i < policy->count; i++) {
		const char *rest = seen_from(&policy->grants[i], path);
		const char *glob = rest ? match_from(globs, path, rest, flags) : NULL;
		if (glob)
			return glob;
		has_anchor |= rest != NULL;
	}
	return has_anchor ? NULL : match_from(globs, path, NULL, flags);
}

static bool may_match_below(const struct file_policy *policy, const struct strings *globs, const char *folder)
{
	for (size_t i = 0; i < globs->count; i++) {
		const char *glob = globs->items[i];
		if (glob[0] == '/' && glob_may_match_below(glob, folder + 1, GLOB_IGNORE_CASE))
			return true;
		for (size_t j = 0; glob[0] != '/' && glob[0] != '!' && j < policy->count; j++) {
			const char *rest = seen_from(&policy->grants[j], folder);
			if (path_below(policy->grants[j].path, folder) ||
			    (rest && glob_may_match_below(glob, rest, GLOB_IGNORE_CASE)))
				return true;
		}
	}
	return covering_glob(policy, globs, folder, true, GLOB_IGNORE_CASE);
}

// Whether one of the paths is at, above or below the folder.
static bool touches(const struct strings *paths, const char *folder)
{
	for (size_t i = 0; i < paths->count; i++)
		if (file_rules_below(paths->items[i], folder) || file_rules_below(folder, paths->items[i]))
			return true;
	return false;
}

// A grant that names a credential, or a part of one, opens what it names.
static const char *covering_credential(const struct file_policy *policy, const char *path)
{
	for (size_t i = 0; i < policy->credentials.count; i++) {
		const char *credential = policy->credentials.items[i];
		if (!file_rules_below(path, credential))
			continue;
		const struct grant *grant = file_policy_deepest(policy, path);
		if (!grant || !path_below(grant->path, credential))
			return credential;
	}
	return NULL;
}

struct file_rule file_rule_denying(const struct file_policy *policy, const char *path, bool is_folder)
{
	const char *glob = covering_glob(policy, &policy->deny, path, is_folder, GLOB_IGNORE_CASE);
	if (glob)
		return (struct file_rule){glob, false};
	const char *credential = covering_credential(policy, path);
	if (credential && !covering_glob(policy, &policy->undeny, path, is_folder, 0))
		return (struct file_rule){credential, true};
	return (struct file_rule){0};
}

bool file_rules_may_deny_below(const struct file_policy *policy, const char *folder)
{
	return touches(&policy->credentials, folder) || may_match_below(policy, &policy->deny, folder);
}

// Where the first package folder starts in the path, or else its end.
static const char *find_packages(const char *path)
{
	for (; *path; path = next_name(path)) {
		size_t length = strcspn(path, "/");
		for (size_t i = 0; i < ARRAY_SIZE(package_folders); i++)
			if (length == strlen(package_folders[i]) &&
			    memcmp(path, package_folders[i], length) == 0)
				return path;
	}
	return path;
}

// The outermost grant inside which the built-in names hold for `path`, or NULL.
static const struct grant *guarded_grant(const struct file_policy *policy, const char *path)
{
	const struct grant *outermost = NULL, *innermost = NULL;
	for (const struct grant *grant = policy->grants; grant < policy->grants + policy->count; grant++) {
		if (grant->access == GRANT_READ || !path_below(path, grant->path))
			continue;
		if (!outermost || path_below(outermost->path, grant->path))
			outermost = grant;
		if (!innermost || !path_below(innermost->path, grant->path) ||
		    (innermost->role == GRANT_HOME && strcmp(innermost->path, grant->path) == 0))
			innermost = grant;
	}
	bool is_exempt = !innermost || innermost->role == GRANT_HOME || innermost->role == GRANT_UNGUARDED;
	return is_exempt ? NULL : outermost;
}

// Counts through the built-in names and then the policy's, up to NULL.
static const char *protected_name(const struct file_policy *policy, size_t index)
{
	if (index < ARRAY_SIZE(protected_names))
		return protected_names[index];
	index -= ARRAY_SIZE(protected_names);
	return index < policy->hook_names.count ? policy->hook_names.items[index] : NULL;
}

static const char *protected_name_at(const struct file_policy *policy, const char *names, bool needs_two)
{
	size_t first = names[0] == '.' || (uint8_t)names[0] >= 0x80 ? 0 : ARRAY_SIZE(protected_names);
	for (const char *name; (name = protected_name(policy, first)); first++)
		if (file_rules_below(names, name) && (!needs_two || strchr(name, '/')))
			return name;
	return NULL;
}

static const char *covering_name(const struct file_policy *policy, const char *path)
{
	const struct grant *grant = guarded_grant(policy, path);
	if (!grant)
		return NULL;
	const char *end = find_packages(path);
	const char *rest = path_below(path, grant->path);
	// A grant's own name counts only as the first of two, such as .github.
	const char *own_name = path + (strrchr(grant->path, '/') - grant->path) + 1;
	const char *name = own_name < end ? protected_name_at(policy, own_name, true) : NULL;
	for (; !name && rest < end; rest = next_name(rest))
		name = protected_name_at(policy, rest, false);
	return name;
}

static const char *covering_own_file(const struct file_policy *policy, const char *path)
{
	for (size_t i = 0; i < policy->own_files.count; i++)
		if (file_rules_below(path, policy->own_files.items[i]))
			return policy->own_files.items[i];
	return NULL;
}

bool file_rules_unprotect(const struct file_policy *policy, const char *path, bool is_folder)
{
	return covering_glob(policy, &policy->unprotect, path, is_folder, 0);
}

struct file_rule file_rule_protecting(const struct file_policy *policy, const char *path, bool is_folder)
{
	// Whoever could write there could forge what the user is about to review.
	if (policy->changes && file_rules_below(path, policy->changes))
		return (struct file_rule){policy->changes, true};
	const char *glob = covering_glob(policy, &policy->protect, path, is_folder, GLOB_IGNORE_CASE);
	if (glob)
		return (struct file_rule){glob, false};
	const char *name = covering_own_file(policy, path);
	if (!name)
		name = covering_name(policy, path);
	if (name && !file_rules_unprotect(policy, path, is_folder))
		return (struct file_rule){name, true};
	return (struct file_rule){0};
}

bool file_rules_exempt(const struct file_policy *policy, const char *path)
{
	if (*find_packages(path))
		return true;
	for (const struct grant *grant = policy->grants; grant < policy->grants + policy->count; grant++)
		if (grant->role == GRANT_HOME && path_below(path, grant->path))
			return !guarded_grant(policy, path);
	return false;
}

bool file_rules_is_package_folder(const char *name)
{
	return !strchr(name, '/') && *find_packages(name);
}

static bool starts_protected_name(const struct file_policy *policy, const char *leaf)
{
	const char *name;
	for (size_t i = 0; (name = protected_name(policy, i)); i++)
		if (file_rules_below(name, leaf))
			return true;
	return false;
}

// A glob that matches at any depth leads through no folder in particular.
static bool glob_leads_through(const struct file_policy *policy, const char *glob, const char *path)
{
	if (glob[0] == '!' || !glob_is_anchored(glob))
		return false;
	if (glob[0] == '/')
		return glob_may_match_below(glob, path + 1, GLOB_IGNORE_CASE);
	for (size_t i = 0; i < policy->count; i++) {
		const char *rest = seen_from(&policy->grants[i], path);
		if (rest && glob_may_match_below(glob, rest, GLOB_IGNORE_CASE))
			return true;
	}
	return false;
}

bool file_rules_guard_link(const struct file_policy *policy, const char *path)
{
	for (size_t i = 0; i < policy->protect.count; i++)
		if (glob_leads_through(policy, policy->protect.items[i], path))
			return true;
	bool is_built_in =
		touches(&policy->own_files, path) || (guarded_grant(policy, path) && !*find_packages(path) &&
						      starts_protected_name(policy, strrchr(path, '/') + 1));
	return is_built_in && !file_rules_unprotect(policy, path, true);
}
