#include "run/init/orders.h"

#include <ctype.h>
#include <jansson.h>
#include <string.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "policy/text_file.h"
#include "policy/user.h"

#define PREFIX "sentryrun."

// As for the kernel, double quotes keep spaces in a word, and nothing else is special.
static int split(const char *text, struct strings *words, struct failure *failure)
{
	for (;;) {
		while (isspace((unsigned char)*text))
			text++;
		if (!*text)
			return 0;
		SCOPED_BUFFER struct buffer word = {0};
		bool is_quoted = false;
		for (; *text && (is_quoted || !isspace((unsigned char)*text)); text++) {
			if (*text == '"')
				is_quoted = !is_quoted;
			else
				buffer_add(&word, text, 1);
		}
		if (is_quoted)
			return refuse(failure,
				      "the kernel's command line ends inside quotes; was it too long?");
		if (word.failed || strings_add(words, buffer_text(&word)) < 0)
			return out_of_memory(failure);
	}
}

static int set_path(char **path, const char *value, struct failure *failure)
{
	if (value[0] != '/')
		return refuse(failure, "expected an absolute path");
	mem_free(*path);
	*path = mem_strdup(value);
	return *path ? 0 : out_of_memory(failure);
}

static int set_folder(struct orders *orders, const char *value, struct failure *failure)
{
	return set_path(&orders->folder, value, failure);
}

static int set_status_path(struct orders *orders, const char *value, struct failure *failure)
{
	return set_path(&orders->status_path, value, failure);
}

static int set_user(struct orders *orders, const char *value, struct failure *failure)
{
	if (!user_parse(value, &orders->uid, &orders->gid))
		return refuse(failure, "expected UID or UID:GID, in numbers");
	return 0;
}

static int set_ending(struct orders *orders, const char *value, struct failure *failure)
{
	if (strcmp(value, "reboot") != 0 && strcmp(value, "poweroff") != 0)
		return refuse(failure, "expected poweroff or reboot");
	orders->restarts = strcmp(value, "reboot") == 0;
	return 0;
}

static int add_argument_file(struct orders *orders, const char *path, struct failure *failure)
{
	SCOPED_BUFFER struct buffer text = {0};
	int error = text_file_read(path, &text, failure);
	if (error < 0)
		return error;
	json_error_t syntax;
	json_auto_t *list = json_loads(buffer_text(&text), JSON_DECODE_ANY, &syntax);
	if (!list)
		return refuse(failure, "line %d: %s", syntax.line, escaped(syntax.text).text);
	if (!json_is_array(list))
		return refuse(failure, "expected a JSON list of strings");
	for (size_t i = 0; i < json_array_size(list); i++) {
		const char *argument = json_string_value(json_array_get(list, i));
		if (!argument)
			return refuse(failure, "item %zu is not a string", i + 1);
		if (strings_add(&orders->arguments, argument) < 0)
			return out_of_memory(failure);
	}
	return 0;
}

static const struct {
	const char *start;
	int (*apply)(struct orders *orders, const char *value, struct failure *failure);
} settings[] = {
	{PREFIX "args=", add_argument_file}, {PREFIX "cwd=", set_folder}, {PREFIX "end=", set_ending},
	{PREFIX "status=", set_status_path}, {PREFIX "user=", set_user},
};

static int apply_setting(struct orders *orders, const char *word, struct failure *failure)
{
	for (size_t i = 0; i < ARRAY_SIZE(settings); i++)
		if (strncmp(word, settings[i].start, strlen(settings[i].start)) == 0)
			return settings[i].apply(orders, word + strlen(settings[i].start), failure);
	return refuse(failure, "no such setting; there are args=, cwd=, end=, status= and user=");
}

int orders_read(const char *command_line, struct orders *out, struct failure *failure)
{
	*out = (struct orders){0};
	SCOPED_STRINGS struct strings words = {0};
	int error = strings_add(&out->arguments, "sentryrun") < 0 ? out_of_memory(failure)
								  : split(command_line, &words, failure);
	size_t at = 0;
	for (; at < words.count && strcmp(words.items[at], "--") != 0; at++) {
		struct failure reason;
		if (strncmp(words.items[at], PREFIX, strlen(PREFIX)) == 0 &&
		    apply_setting(out, words.items[at], &reason) < 0 && error == 0)
			error = refuse(failure, "%s: %s", escaped(words.items[at]).text, reason.text);
	}
	for (at++; error == 0 && at < words.count; at++)
		if (strings_add(&out->arguments, words.items[at]) < 0)
			error = out_of_memory(failure);
	if (error == 0 && out->arguments.count == 1)
		return refuse(failure, "nothing to run: put the arguments after `--` on the kernel's command "
				       "line, or name a file of them with " PREFIX "args=");
	return error;
}

void orders_free(struct orders *orders)
{
	strings_free(&orders->arguments);
	mem_free(orders->folder);
	mem_free(orders->status_path);
	*orders = (struct orders){0};
}
