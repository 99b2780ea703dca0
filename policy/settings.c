#include "policy/settings.h"

#include <limits.h>
#include <string.h>

#include "base/alloc.h"
#include "base/array.h"
#include "base/escape.h"
#include "base/text.h"
#include "policy/container.h"
#include "policy/file_settings.h"
#include "policy/user.h"
#include "policy/variables.h"

#define CWD_VARIABLE "${cwd}"
#define NOEXEC_SUFFIX ":noexec"
// Linux's limit on one string of an environment, with its NUL.
#define VARIABLE_MAX (128 * KIB)

static void request_free(struct path_request *request)
{
	mem_free(request->path);
	mem_free(request->at);
	mem_free(request->origin);
}

void settings_free(struct settings *settings)
{
	for (size_t i = 0; i < settings->path_count; i++)
		request_free(&settings->paths[i]);
	mem_free(settings->paths);
	file_settings_free(&settings->files);
	network_policy_free(&settings->network);
	strings_free(&settings->passed_variables);
	strings_free(&settings->set_variables);
	container_free(settings->container);
	mem_free(settings->vm.kernel);
	mem_free(settings->folder);
	mem_free(settings->result_path);
	mem_free(settings->audit_path);
	mem_free(settings->job_id);
	*settings = (struct settings){0};
}

int settings_count_value(const struct source *source)
{
	if (++source->settings->value_count > SETTINGS_MAX_VALUES)
		return refuse(source->failure, "a policy holds at most %d hosts and variables",
			      SETTINGS_MAX_VALUES);
	return 0;
}

int source_expand_path(const struct source *source, const char *text, char **out)
{
	const char *start = text[0] == '/' ? "" : source->folder;
	const char *rest = text;
	if (text[0] == '~' || text_starts_with(text, CWD_VARIABLE)) {
		start = text[0] == '~' ? source->caller->home : source->caller->folder;
		rest += text[0] == '~' ? 1 : strlen(CWD_VARIABLE);
	}
	if (!*text)
		return refuse(source->failure, "the path is empty");
	if ((rest != text && *rest && *rest != '/') || strstr(rest, "${"))
		return refuse(source->failure, "\"%s\": only a leading ~/ or " CWD_VARIABLE "/ is expanded",
			      escaped(text).text);
	if (!start)
		return refuse(source->failure, "\"%s\" needs the current folder, which is gone",
			      escaped(text).text);

	bool joined = *rest && *rest != '/' && strcmp(start, "/") != 0;
	SCOPED_MEM char *path = mem_printf("%s%s%s", start, joined ? "/" : "", rest);
	if (!path)
		return out_of_memory(source->failure);
	if (strlen(path) >= PATH_MAX)
		return refuse(source->failure, "the path is longer than %d bytes", PATH_MAX - 1);
	*out = TAKE(path);
	return 0;
}

struct path_request *settings_find_role(const struct settings *settings, enum grant_role role)
{
	for (size_t i = 0; i < settings->path_count; i++)
		if (settings->paths[i].role == role)
			return &settings->paths[i];
	return NULL;
}

static int store_request(struct settings *settings, struct path_request request)
{
	struct path_request *earlier =
		request.role == GRANT_PLAIN ? NULL : settings_find_role(settings, request.role);
	if (!earlier)
		return array_append(settings->paths, settings->path_count, request);
	request_free(earlier);
	*earlier = request;
	return 0;
}

int settings_add_path(const struct source *source, const struct path_request *request)
{
	struct settings *settings = source->settings;
	if (settings->path_count == SETTINGS_MAX_PATHS)
		return refuse(source->failure, "a policy holds at most %d paths; grant a folder instead",
			      SETTINGS_MAX_PATHS);

	struct path_request added = {.use = request->use,
				     .role = request->role,
				     .optional = request->optional,
				     .noexec = request->noexec};
	int error = request->path ? source_expand_path(source, request->path, &added.path) : 0;
	if (error == 0 && request->at)
		error = source_expand_path(source, request->at, &added.at);
	if (error == 0) {
		added.origin = mem_strdup(source->origin);
		if (!added.origin || store_request(settings, added) < 0)
			error = out_of_memory(source->failure);
	}
	if (error < 0)
		request_free(&added);
	return error;
}

// A colon starts AT only where an absolute path follows, so most names with a colon need no quoting.
static char *find_place_separator(char *text)
{
	char *found = NULL;
	for (char *colon = strchr(text, ':'); colon; colon = strchr(colon + 1, ':'))
		if (colon[1] == '/' || colon[1] == '~' || text_starts_with(colon + 1, CWD_VARIABLE))
			found = colon;
	return found;
}

static int add_grant(const struct source *source, enum path_use use, const char *text)
{
	SCOPED_MEM char *path = mem_strdup(text);
	if (!path)
		return out_of_memory(source->failure);
	char *separator = source->is_file ? NULL : find_place_separator(path);
	if (separator)
		*separator = '\0';
	return settings_add_path(
		source,
		&(struct path_request){.use = use, .path = path, .at = separator ? separator + 1 : NULL});
}

int settings_add_read(const struct source *source, const char *text)
{
	return add_grant(source, PATH_READ, text);
}

int settings_add_write(const struct source *source, const char *text)
{
	return add_grant(source, PATH_WRITE, text);
}

int settings_add_stage(const struct source *source, const char *text)
{
	return add_grant(source, PATH_STAGE, text);
}

int settings_add_scratch(const struct source *source, const char *text)
{
	const char *option = strrchr(text, ':');
	if (option && strchr(option, '/'))
		option = NULL;
	if (option && strcmp(option, NOEXEC_SUFFIX) != 0)
		return refuse(source->failure, "unknown option \"%s\"; the only one is " NOEXEC_SUFFIX,
			      escaped(option).text);
	SCOPED_MEM char *at = mem_strndup(text, option ? (size_t)(option - text) : strlen(text));
	if (!at)
		return out_of_memory(source->failure);
	return settings_add_path(source,
				 &(struct path_request){.use = PATH_SCRATCH, .at = at, .noexec = option});
}

static int check_variable_name(const struct source *source, const char *name)
{
	static const char allowed[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.-";
	size_t valid = strspn(name, allowed);
	if (!*name)
		return refuse(source->failure, "a variable needs a name");
	// What follows the first wrong character may be a secret value, so it is not repeated.
	if (name[valid])
		return refuse(
			source->failure,
			"a variable's name has only letters, digits and _.-, but this one starts \"%.*s%s\"",
			(int)min_size(valid, 64), name, escaped((char[]){name[valid], '\0'}).text);
	return settings_count_value(source);
}

int settings_pass_variable(const struct source *source, const char *name)
{
	int error = check_variable_name(source, name);
	if (error < 0)
		return error;
	// Among flags the last word counts. A file's keys have no order, and there env.set wins.
	if (!source->is_file)
		variables_remove(&source->settings->set_variables, name);
	return strings_add(&source->settings->passed_variables, name) < 0 ? out_of_memory(source->failure)
									  : 0;
}

int settings_set_variable(const struct source *source, const char *name, const char *value)
{
	int error = check_variable_name(source, name);
	if (error < 0)
		return error;
	if (strlen(name) + strlen(value) + 2 > VARIABLE_MAX)
		return refuse(source->failure, "%s is longer than Linux's 128 KiB for a variable",
			      escaped(name).text);
	return variables_set(&source->settings->set_variables, name, value) < 0
		       ? out_of_memory(source->failure)
		       : 0;
}

int settings_set_user(const struct source *source, const char *text)
{
	if (!user_parse(text, &source->settings->uid, &source->settings->gid))
		return refuse(source->failure, "\"%s\" is not UID[:GID], in numbers such as 0 or 1000:1000",
			      escaped(text).text);
	source->settings->has_user = true;
	return 0;
}
