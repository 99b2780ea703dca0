#include "run/batch/entry.h"

#include <string.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "base/json.h"
#include "policy/glob.h"
#include "policy/spelling.h"
#include "run/batch/content.h"

#define CONTENT_FORMS "expected a string, or {\"base64\": \"...\"} with valid base64"

void json_add_to(struct buffer *out, const json_t *value)
{
	json_add_text(value, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15),
		      out);
}

// NULL unless it is a string that C can hold.
static const char *text_of(const json_t *value)
{
	const char *text = json_string_value(value);
	return text && strlen(text) == json_string_length(value) ? text : NULL;
}

static int read_texts(const json_t *list, struct strings *out, const char *example, struct failure *failure)
{
	if (!json_is_array(list))
		return refuse(failure, "expected a list such as %s", example);
	for (size_t i = 0; i < json_array_size(list); i++) {
		const char *text = text_of(json_array_get(list, i));
		if (!text)
			return refuse(failure, "item %zu must be a string in quotes, with no NUL", i + 1);
		if (strings_add(out, text) < 0)
			return out_of_memory(failure);
	}
	return 0;
}

static int read_id(json_t *value, struct entry *entry, struct failure *failure)
{
	return entry->id ? 0 : refuse(failure, "expected a string or a number");
}

static int read_command(json_t *value, struct entry *entry, struct failure *failure)
{
	return read_texts(value, &entry->job.command, "[\"sh\", \"-c\", \"echo hello\"]", failure);
}

static int read_policy(json_t *value, struct entry *entry, struct failure *failure)
{
	if (text_of(value))
		return strings_add(&entry->policy.files, text_of(value)) < 0 ? out_of_memory(failure) : 0;
	if (!json_is_object(value))
		return refuse(failure, "expected a path or an object");
	SCOPED_BUFFER struct buffer text = {0};
	text.failed = !json_object_get(value, "version") &&
		      json_object_set_new(value, "version", json_integer(1)) < 0;
	json_add_to(&text, value);
	return text.failed || strings_add(&entry->policy.documents, text.data) < 0 ? out_of_memory(failure)
										   : 0;
}

static int read_path_flag(const char *flag, const json_t *value, struct entry *entry, struct failure *failure)
{
	if (!text_of(value))
		return refuse(failure, "expected a path in quotes");
	char *word = mem_printf("%s=%s", flag, text_of(value));
	return strings_adopt(&entry->policy.flags, word) < 0 ? out_of_memory(failure) : 0;
}

// The home is the sandbox's, which only the Sentry knows, and `files` may make the folder.
static int read_chdir(json_t *value, struct entry *entry, struct failure *failure)
{
	const char *text = text_of(value);
	entry->has_folder = true;
	if (!text || text[0] != '~' || (text[1] && text[1] != '/'))
		return read_path_flag("--chdir", value, entry, failure);
	entry->job.folder = mem_strdup(text);
	return entry->job.folder ? 0 : out_of_memory(failure);
}

static int read_changes(json_t *value, struct entry *entry, struct failure *failure)
{
	return read_path_flag("--changes", value, entry, failure);
}

static int read_audit(json_t *value, struct entry *entry, struct failure *failure)
{
	return read_path_flag("--audit", value, entry, failure);
}

static int read_stdin(json_t *value, struct entry *entry, struct failure *failure)
{
	if (!content_from_json(value, &entry->input))
		return refuse(failure, CONTENT_FORMS);
	return entry->input.failed ? out_of_memory(failure) : 0;
}

static bool climbs(const char *path)
{
	for (const char *part = path; *part; part += strspn(part, "/")) {
		size_t length = strcspn(part, "/");
		if (length == 2 && part[0] == '.' && part[1] == '.')
			return true;
		part += length;
	}
	return false;
}

static int read_files(json_t *value, struct entry *entry, struct failure *failure)
{
	if (!json_is_object(value))
		return refuse(failure, "expected an object such as {\"main.py\": \"print(1)\"}");
	for (void *item = json_object_iter(value); item; item = json_object_iter_next(value, item)) {
		const char *name = json_object_iter_key(item);
		if (strncmp(name, "~/", 2) == 0)
			name += 2;
		if (!*name || name[0] == '/' || name[strlen(name) - 1] == '/' || climbs(name))
			return refuse(failure, "\"%s\" must name a file below the home, with no ..",
				      escaped(name).text);
		SCOPED_BUFFER struct buffer content = {0};
		if (!content_from_json(json_object_iter_value(item), &content))
			return refuse(failure, "%s: " CONTENT_FORMS, escaped(name).text);
		buffer_add_string(&entry->job.files, name);
		buffer_add_blob(&entry->job.files, buffer_text(&content), content.length);
		if (content.failed || entry->job.files.failed)
			return out_of_memory(failure);
	}
	return 0;
}

static int read_collect(json_t *value, struct entry *entry, struct failure *failure)
{
	struct strings *globs = &entry->job.collect;
	int error = read_texts(value, globs, "[\"out/*.json\"]", failure);
	for (size_t i = 0; error == 0 && i < globs->count; i++) {
		char *glob = globs->items[i];
		// Both spellings anchor it at the home.
		if (strncmp(glob, "./", 2) == 0)
			glob[0] = '~';
		const char *problem = climbs(glob) ? "it cannot hold .." : glob_problem(glob);
		if (problem)
			return refuse(failure, "\"%s\": %s", escaped(glob).text, problem);
	}
	return error;
}

static const struct {
	const char *key;
	int (*read)(json_t *value, struct entry *entry, struct failure *failure);
} fields[] = {
	{"id", read_id},           {"command", read_command}, {"policy", read_policy},
	{"chdir", read_chdir},     {"stdin", read_stdin},     {"files", read_files},
	{"collect", read_collect}, {"changes", read_changes}, {"audit", read_audit},
};

// A null stands for a key that is absent, as programs that write tables give it.
static int read_field(const char *key, json_t *value, struct entry *entry, struct failure *failure)
{
	struct spelling spelling = {.typed = key};
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		spelling_offer(&spelling, fields[i].key, strlen(fields[i].key));
		if (strcmp(key, fields[i].key) == 0)
			return json_is_null(value) ? 0 : fields[i].read(value, entry, failure);
	}
	return refuse(failure, "unknown key; the nearest valid one is \"%s\"", spelling.nearest);
}

static int read_object(json_t *object, struct entry *entry, struct failure *failure)
{
	if (!json_is_object(object))
		return refuse(failure,
			      "expected one object a line, such as {\"id\": \"a\", \"command\": [\"date\"]}");
	json_t *id = json_object_get(object, "id");
	entry->id = json_is_string(id) || json_is_number(id) ? json_incref(id) : NULL;
	for (void *item = json_object_iter(object); item; item = json_object_iter_next(object, item)) {
		const char *key = json_object_iter_key(item);
		int error = read_field(key, json_object_iter_value(item), entry, failure);
		if (error < 0) {
			failure_prefix(failure, "%s", escaped(key).text);
			return error;
		}
	}
	if (!entry->id || entry->job.command.count == 0)
		return refuse(failure, "\"%s\" is missing or empty", entry->id ? "command" : "id");
	return 0;
}

int entry_parse(const struct line *line, struct entry *out, struct failure *failure)
{
	if (line->is_too_long)
		return refuse(failure, "longer than the limit of %zu MiB", LINE_MAX_BYTES / MIB);
	json_error_t problem;
	json_t *object = json_loadb(line->text, line->length,
				    JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL | JSON_DECODE_ANY, &problem);
	if (!object)
		return refuse(failure, "column %d: %s; each job is one line of JSON, in UTF-8",
			      problem.column, escaped(problem.text).text);
	int error = read_object(object, out, failure);
	json_decref(object);
	return error;
}

void entry_free(struct entry *entry)
{
	json_decref(entry->id);
	policy_lists_free(&entry->policy);
	job_free(&entry->job);
	buffer_free(&entry->input);
}
