#include "run/oci/fields.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/decimal.h"
#include "base/escape.h"

#define DIGITS "0123456789"
#define LARGEST_SIGNED "9223372036854775807"

static bool is_beyond_signed(const char *digits, size_t length)
{
	size_t limit = strlen(LARGEST_SIGNED);
	return length > limit || (length == limit && strncmp(digits, LARGEST_SIGNED, limit) > 0);
}

// Jansson's integers are signed, and "no limit" is written 18446744073709551615.
static void quote_large_numbers(const char *text, struct buffer *out)
{
	while (*text) {
		size_t length = strspn(text, DIGITS "+-.eE");
		bool is_large = length == strspn(text, DIGITS) && is_beyond_signed(text, length);
		if (*text == '"') {
			for (length = 1; text[length] && text[length] != '"'; length++)
				length += text[length] == '\\' && text[length + 1];
			length += text[length] == '"';
		}
		length = max_size(length, 1);
		if (is_large)
			buffer_printf(out, "\"%.*s\"", (int)length, text);
		else
			buffer_add(out, text, length);
		text += length;
	}
}

json_t *fields_parse(const char *text, struct failure *failure)
{
	SCOPED_BUFFER struct buffer quoted = {0};
	quote_large_numbers(text, &quoted);
	json_error_t error;
	json_t *root = json_loads(buffer_text(&quoted), JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &error);
	if (json_is_object(root) && !quoted.failed)
		return root;
	if (quoted.failed)
		out_of_memory(failure);
	else if (root)
		failure_set(failure, "expected an object in { }");
	else
		failure_set(failure, "line %d: not valid JSON: %s", error.line, escaped(error.text).text);
	json_decref(root);
	return NULL;
}

void field_refuse(struct field field, const char *format, ...)
{
	struct reading *reading = field.reading;
	if (reading->error)
		return;
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(reading->failure->text, sizeof reading->failure->text, format, arguments);
	va_end(arguments);
	failure_prefix(reading->failure, "%s", field.path);
	reading->error = -EINVAL;
}

void field_check_memory(struct field field, bool has_memory)
{
	if (!has_memory && !field.reading->error)
		field.reading->error = out_of_memory(field.reading->failure);
}

void field_forbid(struct field field, const char *reason)
{
	const json_t *value = field.value;
	if (json_is_true(value) || json_number_value(value) != 0 || json_string_length(value) ||
	    json_array_size(value) || json_object_size(value))
		field_refuse(field, "%s", reason);
}

// A path that does not fit is cut short.
PRINTF_LIKE(3, 4)
static struct field field_at(struct reading *reading, json_t *value, const char *format, ...)
{
	struct field field = {reading, json_is_null(value) ? NULL : value, ""};
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(field.path, sizeof field.path, format, arguments);
	va_end(arguments);
	return field;
}

struct field field_root(struct reading *reading, json_t *value, const char *name)
{
	return field_at(reading, value, "%s", name);
}

static json_t *value_of_type(struct field field, bool is_right, const char *wanted)
{
	if (field.value && !is_right)
		field_refuse(field, "expected %s", wanted);
	return field.reading->error ? NULL : field.value;
}

json_t *field_object(struct field field)
{
	return value_of_type(field, json_is_object(field.value), "an object in { }");
}

struct field field_member(struct field object, const char *key)
{
	return field_at(object.reading, json_object_get(field_object(object), key), "%s%s%s", object.path,
			object.path[0] ? "." : "", escaped(key).text);
}

struct field field_required(struct field object, const char *key)
{
	struct field member = field_member(object, key);
	if (!member.value)
		field_refuse(member, "missing");
	return member;
}

size_t field_count(struct field list)
{
	return json_array_size(value_of_type(list, json_is_array(list.value), "a list in [ ]"));
}

struct field field_item(struct field list, size_t index)
{
	return field_at(list.reading, json_array_get(list.value, index), "%s[%zu]", list.path, index);
}

const char *field_text(struct field field)
{
	json_t *value = value_of_type(field, json_is_string(field.value), "a string in quotes");
	return value ? json_string_value(value) : "";
}

const char *field_absolute_path(struct field field)
{
	const char *path = field_text(field);
	if (path[0] != '/')
		field_refuse(field, "\"%s\" is not an absolute path", escaped(path).text);
	return path;
}

bool field_flag(struct field field)
{
	json_t *value = value_of_type(field, json_is_boolean(field.value), "true or false");
	return json_is_true(value);
}

uint64_t field_unsigned(struct field field, uint64_t largest)
{
	const char *digits = json_string_value(field.value);
	uint64_t value = (uint64_t)json_integer_value(field.value);
	bool is_valid = digits ? is_beyond_signed(digits, strlen(digits)) &&
					 decimal_parse(digits, strlen(digits), largest, &value)
			       : json_is_integer(field.value) && (int64_t)value >= 0 && value <= largest;
	if (field.value && !is_valid)
		field_refuse(field, "expected a whole number from 0 to %" PRIu64, largest);
	return field.reading->error ? 0 : value;
}

int64_t field_signed(struct field field, int64_t least, int64_t largest)
{
	int64_t value = json_integer_value(field.value);
	if (field.value && (!json_is_integer(field.value) || value < least || value > largest))
		field_refuse(field, "expected a whole number from %" PRId64 " to %" PRId64, least, largest);
	return field.reading->error ? 0 : value;
}

uint32_t field_id(struct field field)
{
	return (uint32_t)field_unsigned(field, UINT32_MAX - 1);
}

void field_strings(struct field list, struct strings *out)
{
	for (size_t i = 0; i < field_count(list); i++)
		field_check_memory(list, strings_add(out, field_text(field_item(list, i))) == 0);
}

const struct choice *choice_find(const struct choice *choices, const char *name)
{
	for (; choices->name; choices++)
		if (strcmp(choices->name, name) == 0)
			return choices;
	return NULL;
}

const struct choice *field_choice(struct field field, const struct choice *choices, const char *kind)
{
	const char *name = field_text(field);
	const struct choice *choice = choice_find(choices, name);
	if (!choice)
		field_refuse(field, "\"%s\" is not a supported %s", escaped(name).text, kind);
	return choice;
}

json_t *choices_to_json(const struct choice *choices)
{
	json_t *names = json_array();
	for (; choices->name; choices++)
		json_array_append_new(names, json_string(choices->name));
	return names;
}
