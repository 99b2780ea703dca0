#include "gofer/fs/git/settings.h"

#include <string.h>

#include "base/macros.h"

// For settings with no subsection, then for those with any: a section, and its names between spaces.
struct names {
	const char *section, *names;
};

static const struct names plain_names[] = {
	{"author", " name email "},
	{"branch", " autosetupmerge autosetuprebase sort "},
	{"checkout", " defaultremote workers "},
	{"color", " ui branch diff status "},
	{"commit", " gpgsign verbose cleanup "},
	{"committer", " name email "},
	{"core",
	 " repositoryformatversion filemode bare logallrefupdates ignorecase symlinks precomposeunicode"
	 " autocrlf eol safecrlf sparsecheckout sparsecheckoutcone compression quotepath abbrev"
	 " untrackedcache preloadindex commitgraph multipackindex whitespace longpaths trustctime "},
	{"diff", " algorithm renames renamelimit context colormoved "},
	{"extensions", " objectformat refstorage worktreeconfig relativeworktrees partialclone "},
	{"fetch", " prune prunetags parallel writecommitgraph "},
	{"gc", " auto autodetach autopacklimit "},
	{"index", " sparse version "},
	{"init", " defaultbranch "},
	{"lfs", " repositoryformatversion "},
	{"log", " date decorate follow "},
	{"maintenance", " auto "},
	{"merge", " ff conflictstyle renames renamelimit log "},
	{"options", " no-commit edit signoff record-origin allow-ff mainline allow-empty allow-empty-message"
		    " keep-redundant-commits drop-redundant-commits "},
	{"pull", " rebase ff "},
	{"push", " default autosetupremote followtags "},
	{"rebase", " autosquash autostash updaterefs "},
	{"rerere", " enabled autoupdate "},
	{"status", " short branch showuntrackedfiles "},
	{"submodule", " active recurse "},
	{"tag", " gpgsign sort "},
	{"user", " name email useconfigonly "},
};

static const struct names subsection_names[] = {
	{"branch", " merge rebase description "},
	{"remote", " fetch push mirror tagopt prune promisor partialclonefilter skipdefaultupdate "},
	{"submodule", " active branch ignore shallow fetchrecursesubmodules "},
};

static const struct names address_names[] = {
	{"branch", " remote pushremote "},
	{"remote", " url pushurl "},
	{"submodule", " url "},
};

static bool has_word(const char *words, const char *word, size_t length)
{
	for (const char *at = words + 1; *at; at = strchr(at, ' ') + 1) {
		if (strcspn(at, " ") == length && memcmp(at, word, length) == 0)
			return true;
	}
	return false;
}

static bool is_in_section(const char *key, const char *section)
{
	return strncmp(key, section, strlen(section)) == 0 && key[strlen(section)] == '.';
}

static bool is_listed(const struct names *list, size_t count, const char *key)
{
	const char *name = strrchr(key, '.') + 1;
	for (size_t i = 0; i < count; i++) {
		if (is_in_section(key, list[i].section))
			return has_word(list[i].names, name, strlen(name));
	}
	return false;
}

// A helper's prefix or an unknown scheme names a program, and a part that starts with a dash is an option.
static bool is_plain_address(const char *address)
{
	const char *scheme_end = strstr(address, "://");
	if (address[0] == '-' || strstr(address, "://-") || strstr(address, "@-") || strpbrk(address, "\n\r"))
		return false;
	const char *colon = strchr(address, ':');
	if (colon && colon[1] == ':')
		return false;
	return !scheme_end || has_word(" http https ssh git file ", address, (size_t)(scheme_end - address));
}

bool git_setting_names_hooks(const char *key, const char *value)
{
	// The monitor is a command for a shell, or else a truth value.
	return strcmp(key, "core.hookspath") == 0 || strcmp(key, "init.templatedir") == 0 ||
	       (strcmp(key, "core.fsmonitor") == 0 && strchr(value, '/') && !strchr(value, ' '));
}

bool git_setting_names_include(const char *key)
{
	return strcmp(key, "include.path") == 0 ||
	       (is_in_section(key, "includeif") && strcmp(strrchr(key, '.'), ".path") == 0);
}

bool git_strategy_is_built_in(const char *name)
{
	return has_word(" ort recursive resolve octopus ours subtree ", name, strlen(name));
}

bool git_setting_is_harmless(const char *key, const char *value)
{
	const char *last_dot = strrchr(key, '.');
	if (strcmp(key, "options.strategy") == 0)
		return git_strategy_is_built_in(value);
	if (strcmp(key, "remote.pushdefault") == 0)
		return is_plain_address(value);
	if (strchr(key, '.') == last_dot)
		return is_in_section(key, "advice") || is_listed(plain_names, ARRAY_SIZE(plain_names), key);
	if (is_in_section(key, "submodule") && strcmp(last_dot, ".update") == 0)
		return has_word(" checkout rebase merge none ", value, strlen(value));
	if (is_listed(address_names, ARRAY_SIZE(address_names), key))
		return is_plain_address(value);
	return is_listed(subsection_names, ARRAY_SIZE(subsection_names), key);
}
