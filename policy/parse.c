#include "policy/parse.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/escape.h"
#include "policy/document.h"
#include "policy/options.h"
#include "policy/own_file.h"
#include "policy/path.h"
#include "policy/spelling.h"
#include "policy/text_file.h"

#define MAX_POLICY_FILES 64

struct parser {
	struct source source; // its origin is `origin`
	const char *file;
	char origin[1024];
};

// Moves the origin, which names a failure or a grant, to a value. `key` and `field` may be empty.
static void stand_at(struct parser *parser, const struct node *node, const char *key, const char *field)
{
	snprintf(parser->origin, sizeof(parser->origin), "%s:%u%s%s%s%s", parser->file, node->line,
		 *key || *field ? ": " : "", key, *key && *field ? "." : "", escaped(field).text);
}

static int wrong_type(const struct parser *parser, const struct node *node, const char *wanted)
{
	static const char *const types[] = {
		[JSON_OBJECT] = "an object", [JSON_ARRAY] = "a list",  [JSON_STRING] = "a string",
		[JSON_INTEGER] = "a number", [JSON_REAL] = "a number", [JSON_TRUE] = "true",
		[JSON_FALSE] = "false",      [JSON_NULL] = "null",
	};
	return refuse(parser->source.failure, "expected %s, found %s", wanted,
		      types[json_typeof(node->value)]);
}

static int unknown_key(const struct parser *parser, const struct spelling *spelling)
{
	return refuse(parser->source.failure, "unknown key; %s \"%s\"%s",
		      spelling_is_close(spelling) ? "did you mean" : "the nearest valid one is",
		      spelling->nearest, spelling_is_close(spelling) ? "?" : "");
}

static int read_list(const struct parser *parser, const struct node *node, struct strings *out)
{
	if (!json_is_array(node->value))
		return wrong_type(parser, node, "a list in [ ]");
	for (struct node item = {0}; node_next_child(node, &item);) {
		if (!json_is_string(item.value))
			return wrong_type(parser, &item, "a string in quotes");
		if (strings_add(out, json_string_value(item.value)) < 0)
			return out_of_memory(parser->source.failure);
	}
	return 0;
}

static int parse_field(struct parser *parser, const struct option_row *row, const struct node *node,
		       struct field_value *values)
{
	struct spelling spelling = {.typed = node->key};
	for (size_t i = 0; i < OPTION_MAX_FIELDS && row->fields[i].name; i++) {
		const struct option_field *field = &row->fields[i];
		spelling_offer(&spelling, field->name, strlen(field->name));
		if (strcmp(field->name, node->key) != 0)
			continue;
		values[i].is_given = true;
		if (field->type == FIELD_LIST)
			return read_list(parser, node, &values[i].list);
		if (field->type == FIELD_TEXT ? !json_is_string(node->value) : !json_is_boolean(node->value))
			return wrong_type(parser, node,
					  field->type == FIELD_TEXT ? "a string" : "true or false");
		values[i].text = json_string_value(node->value);
		values[i].flag = json_is_true(node->value);
		return 0;
	}
	return unknown_key(parser, &spelling);
}

static int apply_fields(struct parser *parser, const struct option_row *row, const struct node *item,
			struct field_value *values)
{
	char key[sizeof(struct escaped) + 64];
	snprintf(key, sizeof(key), "%s%s%s", row->key, item->key ? "." : "",
		 item->key ? escaped(item->key).text : "");
	for (struct node field = {0}; node_next_child(item, &field);) {
		stand_at(parser, &field, key, field.key);
		int error = parse_field(parser, row, &field, values);
		if (error < 0)
			return error;
	}
	stand_at(parser, item, key, "");
	if (!values[0].is_given)
		return refuse(parser->source.failure, "\"%s\" is missing", row->fields[0].name);
	return item->key ? row->apply_named_object(&parser->source, item->key, values)
			 : row->apply_object(&parser->source, values);
}

static int parse_object_item(struct parser *parser, const struct option_row *row, const struct node *item)
{
	struct field_value values[OPTION_MAX_FIELDS] = {0};
	int error = apply_fields(parser, row, item, values);
	for (size_t i = 0; i < OPTION_MAX_FIELDS; i++)
		strings_free(&values[i].list);
	return error;
}

static int parse_item(struct parser *parser, const struct option_row *row, const struct node *item)
{
	stand_at(parser, item, row->key, item->key ? item->key : "");
	if (row->apply_named_object)
		return json_is_object(item->value) ? parse_object_item(parser, row, item)
						   : wrong_type(parser, item, "an object in { }");
	const char *text = json_string_value(item->value);
	if (text)
		return item->key ? row->apply_pair(&parser->source, item->key, text)
				 : row->apply(&parser->source, text);
	if (row->apply_object && json_is_object(item->value))
		return parse_object_item(parser, row, item);
	return wrong_type(parser, item, row->apply_object ? "a string or an object" : "a string in quotes");
}

static int parse_single(struct parser *parser, const struct option_row *row, const struct node *node)
{
	if (json_is_string(node->value))
		return row->apply(&parser->source, json_string_value(node->value));
	if (!json_is_number(node->value))
		return wrong_type(parser, node, "a string or a number");
	char text[32];
	snprintf(text, sizeof(text), "%.16g", json_number_value(node->value));
	return row->apply(&parser->source, text);
}

static int parse_value(struct parser *parser, const struct option_row *row, const struct node *node)
{
	if (row->shape == SHAPE_SWITCH)
		return json_is_boolean(node->value)
			       ? row->apply(&parser->source, json_is_true(node->value) ? "true" : "false")
			       : wrong_type(parser, node, "true or false");
	// Most files extend one other, and name it without brackets.
	if (row->shape == SHAPE_SINGLE || (row->comes_first && json_is_string(node->value)))
		return parse_single(parser, row, node);
	if (row->shape == SHAPE_LIST ? !json_is_array(node->value) : !json_is_object(node->value))
		return wrong_type(parser, node,
				  row->shape == SHAPE_LIST ? "a list in [ ]" : "an object in { }");
	int error = 0;
	for (struct node item = {0}; error == 0 && node_next_child(node, &item);)
		error = parse_item(parser, row, &item);
	return error;
}

// The part of the row's key that lies in `section`, which is empty at the top; NULL if it lies elsewhere.
static const char *key_within(const struct option_row *row, const char *section)
{
	size_t length = strlen(section);
	if (!row->key || length == 0)
		return row->key;
	return strncmp(row->key, section, length) == 0 && row->key[length] == '.' ? row->key + length + 1
										  : NULL;
}

// The first row whose key is, or lies under, `name` in `section`.
static const struct option_row *find_row(const char *section, const char *name)
{
	options_for_each(row) {
		const char *key = key_within(row, section);
		if (key && strcspn(key, ".") == strlen(name) && strncmp(key, name, strlen(name)) == 0)
			return row;
	}
	return NULL;
}

static int explain_unknown(const struct parser *parser, const char *section, const char *name)
{
	struct spelling spelling = {.typed = name};
	if (!*section)
		spelling_offer(&spelling, "version", strlen("version"));
	options_for_each(row) {
		const char *dot = row->key ? strchr(row->key, '.') : NULL;
		if (dot && (strcmp(row->key, name) == 0 || strcmp(dot + 1, name) == 0))
			return refuse(parser->source.failure,
				      "unknown key; %s is written {\"%.*s\": {\"%s\": ...}}", row->key,
				      (int)(dot - row->key), row->key, dot + 1);
		const char *key = key_within(row, section);
		if (key)
			spelling_offer(&spelling, key, strcspn(key, "."));
	}
	return unknown_key(parser, &spelling);
}

static int parse_section(struct parser *parser, const struct node *section)
{
	if (!json_is_object(section->value))
		return wrong_type(parser, section, "an object in { }");
	int error = 0;
	for (struct node member = {0}; error == 0 && node_next_child(section, &member);) {
		stand_at(parser, &member, section->key, member.key);
		const struct option_row *row = find_row(section->key, member.key);
		error = row ? parse_value(parser, row, &member)
			    : explain_unknown(parser, section->key, member.key);
	}
	return error;
}

static int parse_version(struct parser *parser, const struct node *root)
{
	for (struct node member = {0}; node_next_child(root, &member);) {
		if (strcmp(member.key, "version") != 0)
			continue;
		stand_at(parser, &member, "", member.key);
		if (!json_is_number(member.value))
			return wrong_type(parser, &member, "the number 1");
		if (json_number_value(member.value) != POLICY_VERSION)
			return refuse(parser->source.failure, "this sentryrun reads version 1 only");
	}
	return 0;
}

// What a file builds on is read before its own keys, wherever it stands.
static int parse_members(struct parser *parser, const struct node *root, bool first)
{
	int error = 0;
	for (struct node member = {0}; error == 0 && node_next_child(root, &member);) {
		stand_at(parser, &member, "", member.key);
		const struct option_row *row = find_row("", member.key);
		if ((row && row->comes_first) != first)
			continue;
		if (row)
			error = strchr(row->key, '.') ? parse_section(parser, &member)
						      : parse_value(parser, row, &member);
		else if (strcmp(member.key, "version") != 0)
			error = explain_unknown(parser, "", member.key);
	}
	return error;
}

static int parse_root(struct parser *parser, const struct node *root)
{
	if (!json_is_object(root->value))
		return wrong_type(parser, root, "an object such as {\"version\": 1}");
	// The version comes first, since another one's keys would only mislead.
	int error = parse_version(parser, root);
	if (error == 0)
		error = parse_members(parser, root, true);
	if (error == 0)
		error = parse_members(parser, root, false);
	if (error < 0 || json_object_get(root->value, "version"))
		return error;
	stand_at(parser, root, "", "version");
	return refuse(parser->source.failure, "missing; add \"version\": 1");
}

int policy_text_parse(const struct source *source, char *text)
{
	struct parser parser = {.source = *source, .file = source->origin};
	parser.source.origin = parser.origin;
	parser.source.is_file = true;
	source->settings->has_policy_file = true;

	struct node root = {0};
	int error = document_parse(text, &root, source->failure);
	stand_at(&parser, &root, "", "");
	if (error == 0)
		error = parse_root(&parser, &root);
	json_decref(root.value);
	if (error < 0)
		failure_prefix(source->failure, "%s", parser.origin);
	return error;
}

static int admit_file(const struct source *file)
{
	for (const struct source *outer = file->parent; outer && file->file; outer = outer->parent)
		if (outer->file && strcmp(outer->file, file->file) == 0)
			return refuse(file->failure, "%s extends itself", file->origin);
	if (++file->settings->files.policy_files > MAX_POLICY_FILES)
		return refuse(file->failure, "a policy is made of at most %d files", MAX_POLICY_FILES);
	return 0;
}

static int parse_file(struct source file, char *absolute, char *text)
{
	char real[PATH_MAX];
	file.file = realpath(absolute, real);
	int error = admit_file(&file);
	if (error < 0)
		return error;
	// What comes through a descriptor, as from <(...) or /dev/stdin, has no folder of its own.
	bool has_folder = !path_below(absolute, "/dev/fd") && !path_below(absolute, "/dev/stdin") &&
			  !path_below(absolute, "/proc");
	if (has_folder) {
		strrchr(absolute, '/')[0] = '\0';
		file.folder = *absolute ? absolute : "/";
	}
	return policy_text_parse(&file, text);
}

int policy_file_load(const struct source *source, const char *path)
{
	return own_file_parse(source, path, parse_file);
}
