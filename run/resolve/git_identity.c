#include "run/resolve/git_identity.h"

#include <string.h>

#include "base/alloc.h"
#include "gofer/fs/git/config.h"
#include "policy/path.h"
#include "policy/text_file.h"
#include "policy/variables.h"

#define MAX_INCLUDE_DEPTH 4

static char *included_path(const struct caller *caller, const char *file, const char *text)
{
	SCOPED_MEM char *folder = path_clean(file, "..");
	if (strncmp(text, "~/", 2) == 0)
		return path_clean(caller->home, text + 2);
	return folder ? path_clean(folder, text) : NULL;
}

// Keeps the settings as KEY=VALUE. As for git, a missing file has none. Conditional includes are passed over.
// NOLINTNEXTLINE(misc-no-recursion): the depth is capped
static int read_settings(const struct caller *caller, const char *path, unsigned depth, struct strings *out)
{
	struct failure failure;
	SCOPED_BUFFER struct buffer text = {0};
	int error = path ? text_file_read(path, &text, &failure) : -ENOMEM;
	if (error < 0)
		return error == -ENOMEM ? error : 0;
	SCOPED_CONFIG_READER struct config_reader reader = {.at = buffer_text(&text)};
	while (error == 0 && config_next_setting(&reader)) {
		const char *key = buffer_text(&reader.key), *value = buffer_text(&reader.value);
		if (strcmp(key, "include.path") == 0 && depth < MAX_INCLUDE_DEPTH) {
			SCOPED_MEM char *included = included_path(caller, path, value);
			error = read_settings(caller, included, depth + 1, out);
		} else if (!strchr(key, '=')) {
			error = variables_set(out, key, value);
		}
	}
	return error;
}

static int read_callers_settings(const struct caller *caller, struct strings *out)
{
	const char *named = variables_get(caller->environment, "GIT_CONFIG_GLOBAL");
	if (named && named[0] == '/')
		return read_settings(caller, named, 0, out);
	const char *base = variables_get(caller->environment, "XDG_CONFIG_HOME");
	SCOPED_MEM char *first = base && base[0] == '/' ? path_clean(base, "git/config")
							: path_clean(caller->home, ".config/git/config");
	SCOPED_MEM char *second = path_clean(caller->home, ".gitconfig");
	int error = read_settings(caller, first, 0, out);
	return error < 0 ? error : read_settings(caller, second, 0, out);
}

static void add_setting(struct buffer *out, const char *key, const char *value)
{
	size_t section = strcspn(key, ".");
	buffer_printf(out, "[%.*s]\n\t%s = \"", (int)section, key, key + section + 1);
	for (; *value; value++)
		buffer_printf(out, strchr("\"\\\n", *value) ? "\\%c" : "%c", *value == '\n' ? 'n' : *value);
	buffer_add_text(out, "\"\n");
}

int git_identity_add(const struct strings *keys, const struct caller *caller, const struct account *account,
		     struct policy *policy)
{
	if (keys->count == 0)
		return 0;
	SCOPED_MEM char *at = path_clean(account->home, ".gitconfig");
	SCOPED_STRINGS struct strings settings = {0};
	SCOPED_WALK struct walk walk = {0};
	if (!at || read_callers_settings(caller, &settings) < 0)
		return -ENOMEM;
	SCOPED_BUFFER struct buffer text = {0};
	for (size_t i = 0; i < keys->count; i++) {
		const char *value = variables_get(settings.items, keys->items[i]);
		if (value)
			add_setting(&text, keys->items[i], value);
	}
	if (text.failed || text.length == 0 || walk_view(policy, at, &walk) == 0)
		return text.failed ? -ENOMEM : 0;
	return view_put(&policy->workload.view,
			&(struct view_entry){VIEW_TEXT, at, .text = buffer_text(&text)});
}
