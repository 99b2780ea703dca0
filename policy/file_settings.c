#include "policy/file_settings.h"

#include <glob.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "policy/glob.h"
#include "policy/parse.h"
#include "policy/path.h"

#define MAX_GLOBS 4096
#define LOWER_CASE_AND_DIGITS "abcdefghijklmnopqrstuvwxyz0123456789"

void file_settings_free(struct file_settings *settings)
{
	struct strings *lists[] = {&settings->deny,      &settings->undeny,   &settings->protect,
				   &settings->unprotect, &settings->git_keys, &settings->own_files};
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		strings_free(lists[i]);
	mem_free(settings->changes);
	mem_free(settings->learn);
}

int settings_set_home(const struct source *source, const char *text)
{
	return settings_add_path(
		source, &(struct path_request){.use = PATH_WRITE, .role = GRANT_HOME, .path = (char *)text});
}

int settings_set_rootfs(const struct source *source, const char *text)
{
	return settings_add_path(
		source, &(struct path_request){
				.use = PATH_STAGE, .role = GRANT_SYSTEM, .path = (char *)text, .at = "/"});
}

int settings_set_changes(const struct source *source, const char *text)
{
	mem_free(TAKE(source->settings->files.changes));
	return source_expand_path(source, text, &source->settings->files.changes);
}

int settings_set_learn(const struct source *source, const char *text)
{
	mem_free(TAKE(source->settings->files.learn));
	return source_expand_path(source, text, &source->settings->files.learn);
}

static bool is_host_path(const char *glob)
{
	return glob[0] == '/' || (glob[0] == '~' && (!glob[1] || glob[1] == '/')) ||
	       strncmp(glob, "${", 2) == 0 || strncmp(glob, "../", 3) == 0;
}

// The folder that it starts from is no glob, whatever characters it has.
static int add_host_glob(const struct source *source, const char *glob, struct buffer *out)
{
	const char *rest = strchrnul(glob, '/');
	SCOPED_MEM char *first = mem_strndup(glob, max_size((size_t)(rest - glob), 1));
	SCOPED_MEM char *folder = NULL;
	int error = first ? source_expand_path(source, first, &folder) : out_of_memory(source->failure);
	if (error < 0)
		return error;
	SCOPED_BUFFER struct buffer whole = {0};
	glob_add_literal(&whole, folder);
	buffer_add_text(&whole, rest);
	SCOPED_MEM char *clean = whole.failed ? NULL : path_clean("/", buffer_text(&whole));
	if (!clean)
		return out_of_memory(source->failure);
	bool for_folders = *rest && rest[strlen(rest) - 1] == '/';
	buffer_printf(out, "%s%s", clean, !clean[1] ? "**" : for_folders ? "/" : "");
	return 0;
}

static int add_glob(const struct source *source, struct strings *list, const char *text)
{
	if (list->count == MAX_GLOBS)
		return refuse(source->failure, "a list holds at most %d globs", MAX_GLOBS);
	bool is_exception = text[0] == '!';
	const char *glob = text + is_exception;
	SCOPED_BUFFER struct buffer spelled = {0};
	buffer_add(&spelled, text, is_exception);
	if (is_host_path(glob)) {
		int error = add_host_glob(source, glob, &spelled);
		if (error < 0)
			return error;
	} else {
		buffer_add_text(&spelled, glob);
	}
	if (spelled.failed)
		return out_of_memory(source->failure);
	const char *problem = glob_problem(buffer_text(&spelled) + is_exception);
	if (!problem && (*glob == ' ' || (glob[strlen(glob) - 1] == ' ' && glob[strlen(glob) - 2] != '\\')))
		problem = "it starts or ends with a space; put a backslash before one that is meant";
	if (problem)
		return refuse(source->failure, "\"%s\" is not a glob: %s", escaped(text).text, problem);
	return strings_add(list, buffer_text(&spelled)) < 0 ? out_of_memory(source->failure) : 0;
}

int settings_add_deny(const struct source *source, const char *glob)
{
	return add_glob(source, &source->settings->files.deny, glob);
}

int settings_add_undeny(const struct source *source, const char *glob)
{
	return add_glob(source, &source->settings->files.undeny, glob);
}

int settings_add_protect(const struct source *source, const char *glob)
{
	return add_glob(source, &source->settings->files.protect, glob);
}

int settings_add_unprotect(const struct source *source, const char *glob)
{
	return add_glob(source, &source->settings->files.unprotect, glob);
}

int settings_add_git_key(const struct source *source, const char *key)
{
	size_t section = strspn(key, LOWER_CASE_AND_DIGITS "-");
	const char *name = key[section] == '.' ? key + section + 1 : "";
	if (section == 0 || !*name || name[strspn(name, LOWER_CASE_AND_DIGITS "-")])
		return refuse(source->failure, "\"%s\" is not a git key in lower case, such as user.name",
			      escaped(key).text);
	return strings_add(&source->settings->files.git_keys, key) < 0 ? out_of_memory(source->failure) : 0;
}

static char *presets_folder(const struct caller *caller)
{
	return path_clean(caller->helper_folder ? caller->helper_folder : "/", "presets");
}

int presets_list(const struct caller *caller, struct strings *names)
{
	SCOPED_MEM char *folder = presets_folder(caller);
	SCOPED_BUFFER struct buffer pattern = {0};
	if (!folder)
		return -ENOMEM;
	glob_add_literal(&pattern, folder);
	buffer_add_text(&pattern, "/*.json");
	glob_t found;
	int result = glob(buffer_text(&pattern), 0, NULL, &found);
	int error = pattern.failed ? -ENOMEM : 0;
	for (size_t i = 0; error == 0 && result == 0 && i < found.gl_pathc; i++) {
		const char *file = strrchr(found.gl_pathv[i], '/') + 1;
		error = strings_adopt(names, mem_strndup(file, strlen(file) - strlen(".json")));
	}
	globfree(&found);
	return error;
}

static int unknown_preset(const struct source *source, const char *folder, const char *name)
{
	SCOPED_STRINGS struct strings names = {0};
	if (presets_list(source->caller, &names) < 0)
		return out_of_memory(source->failure);
	if (names.count == 0)
		return refuse(source->failure,
			      "there are no presets in %s; keep the libexec folder beside sentryrun",
			      escaped(folder).text);
	SCOPED_BUFFER struct buffer text = {0};
	for (size_t i = 0; i < names.count; i++)
		buffer_printf(&text, "%s%s", i ? ", " : "", names.items[i]);
	return refuse(source->failure, "there is no preset \"%s\", only %s", escaped(name).text,
		      buffer_text(&text));
}

static int add_preset(const struct source *source, const char *name)
{
	SCOPED_MEM char *folder = presets_folder(source->caller);
	SCOPED_MEM char *path = folder ? mem_printf("%s/%s.json", folder, name) : NULL;
	if (!path)
		return out_of_memory(source->failure);
	if (name[strspn(name, LOWER_CASE_AND_DIGITS "-_")] || access(path, F_OK) != 0)
		return unknown_preset(source, folder, name);
	// Unlike a policy of the user's, a preset leaves the current folder in view.
	bool had_policy_file = source->settings->has_policy_file;
	int error = policy_file_load(source, path);
	source->settings->has_policy_file = had_policy_file;
	return error;
}

int settings_add_presets(const struct source *source, const char *names)
{
	SCOPED_MEM char *copy = mem_strdup(names);
	int error = copy ? 0 : out_of_memory(source->failure);
	for (char *rest = copy; error == 0 && rest;) {
		char *name = strsep(&rest, ",");
		error = add_preset(source, name + strspn(name, " "));
	}
	return error;
}
