#include "policy/schema.h"

#include <string.h>

#include "base/alloc.h"
#include "base/json.h"
#include "policy/json.h"
#include "policy/options.h"
#include "policy/parse.h"

#define QUANTITY(units) "^(unlimited|[0-9]+(\\.[0-9]+)?( ?(" units "))?)$"

// The values that may be numbers too, by their name in the help.
static const struct {
	const char *argument, *pattern;
} numerics[] = {
	{"SIZE", QUANTITY("[KMGTkmgt]([Ii]?[Bb])?|[Bb]")},
	{"DURATION", QUANTITY("[HMShms]|[Mm][Ss]")},
	{"N", "^(unlimited|[0-9]+(\\.[0-9]+)?)$"},
	{"UID[:GID]", "^[0-9]+(:[0-9]+)?$"},
};

static json_t *with(json_t *object, const char *key, json_t *value)
{
	return json_inserted(object, key, strlen(key), value);
}

static json_t *of_type(const char *type)
{
	return json_pack("{ss}", "type", type);
}

static json_t *list_of(json_t *item)
{
	return with(of_type("array"), "items", item);
}

static json_t *either(json_t *one, json_t *other)
{
	return json_pack("{s[oo]}", "anyOf", one, other);
}

static json_t *closed_object(json_t *properties)
{
	return json_pack("{ss sb so}", "type", "object", "additionalProperties", false, "properties",
			 properties);
}

static json_t *one_of_choices(const char *choices)
{
	json_t *list = json_array();
	for (size_t length; *choices; choices += length + (choices[length] == '|')) {
		length = strcspn(choices, "|");
		list = json_appended(list, json_stringn(choices, length));
	}
	return json_pack("{so}", "enum", list);
}

static json_t *single_schema(const char *argument)
{
	for (size_t i = 0; i < ARRAY_SIZE(numerics); i++)
		if (strcmp(argument, numerics[i].argument) == 0)
			return json_pack("{s[ss] ss si}", "type", "string", "number", "pattern",
					 numerics[i].pattern, "minimum", 0);
	return strchr(argument, '|') ? one_of_choices(argument)
				     : json_pack("{s[ss]}", "type", "string", "number");
}

static json_t *fields_schema(const struct option_field *fields)
{
	json_t *properties = json_object();
	for (size_t i = 0; i < OPTION_MAX_FIELDS && fields[i].name; i++) {
		json_t *value = of_type(fields[i].type == FIELD_BOOLEAN ? "boolean" : "string");
		properties = with(properties, fields[i].name,
				  fields[i].type == FIELD_LIST ? list_of(value) : value);
	}
	return with(closed_object(properties), "required", json_pack("[s]", fields[0].name));
}

static json_t *item_schema(const struct option_row *row)
{
	if (row->apply_named_object)
		return fields_schema(row->fields);
	return row->apply_object ? either(of_type("string"), fields_schema(row->fields)) : of_type("string");
}

static json_t *value_schema(const struct option_row *row)
{
	switch (row->shape) {
	case SHAPE_SINGLE:
		return single_schema(row->argument ? row->argument : "");
	case SHAPE_LIST:
		return row->comes_first ? either(of_type("string"), list_of(item_schema(row)))
					: list_of(item_schema(row));
	case SHAPE_SWITCH:
		return of_type("boolean");
	case SHAPE_MAP:
		return with(of_type("object"), "additionalProperties", item_schema(row));
	}
	return NULL;
}

// The properties of the section that `key` names before its dot, made if they are missing; or NULL.
static json_t *section_properties(json_t *top, const char *key, size_t length)
{
	if (!json_object_getn(top, key, length) &&
	    json_object_setn_new(top, key, length, closed_object(json_object())) < 0)
		return NULL;
	return json_object_get(json_object_getn(top, key, length), "properties");
}

static int add_row(json_t *top, const struct option_row *row)
{
	const char *dot = strchr(row->key, '.');
	json_t *properties = dot ? section_properties(top, row->key, (size_t)(dot - row->key)) : top;
	json_t *value = with(value_schema(row), "description", json_string(row->help));
	return json_object_set_new(properties, dot ? dot + 1 : row->key, value) < 0 ? -ENOMEM : 0;
}

int policy_schema_print(struct buffer *out)
{
	json_t *top = json_pack("{s{si}}", "version", "const", POLICY_VERSION);
	int error = 0;
	options_for_each(row)
		if (error == 0 && row->key)
			error = add_row(top, row);
	json_t *root =
		json_pack("{ss ss ss s[s] sb so}", "$schema", "http://json-schema.org/draft-07/schema#",
			  "title", "sentryrun policy", "type", "object", "required", "version",
			  "additionalProperties", false, "properties", top);
	if (error == 0)
		error = policy_json_print(root, out);
	json_decref(root);
	return error;
}
