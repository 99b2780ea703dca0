// Which host paths are denied and which are protected. Only names are judged, so the answers hold for files
// that do not exist yet. Nothing here allocates or looks at a disk. A rule covers all that lies in a folder
// it matches, and ignores letter case; what lifts a rule does not.
#pragma once

#include "policy/files.h"

struct file_rule {
	const char *text; // the glob or path that matched; NULL if none did
	bool is_built_in;
};

// Relative to the caller's home, and ending with NULL: what file_policy.credentials is made from.
extern const char *const credential_names[];

// `is_folder` matters only to globs that end with a slash; say true if it is not known. A path can be lifted
// while its folder is not, so judge the path that is acted on, not those that lead to it.
struct file_rule file_rule_denying(const struct file_policy *policy, const char *path, bool is_folder);
// The same under a write grant and a staged one. What git keeps in its own folder is not judged here.
struct file_rule file_rule_protecting(const struct file_policy *policy, const char *path, bool is_folder);
// As path_below, whatever the letter case. Both are relative, or both absolute.
const char *file_rules_below(const char *path, const char *folder);
// Whether files.unprotect covers the path.
bool file_rules_unprotect(const struct file_policy *policy, const char *path, bool is_folder);
// Whether a symlink here would decide where a protected path leads, as one named .github would.
bool file_rules_guard_link(const struct file_policy *policy, const char *path);

// Whether the built-in names do not hold there: in a package folder, or in the lasting home.
bool file_rules_exempt(const struct file_policy *policy, const char *path);
bool file_rules_is_package_folder(const char *name);

// For moving a folder. False is certain: nothing in it, at any depth, is denied. After true, its content must
// be judged name by name.
bool file_rules_may_deny_below(const struct file_policy *policy, const char *folder);
