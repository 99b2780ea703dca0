// Reads the JSON of a bundle. A field knows its own path, such as process.rlimits[0].type, for the message
// that refuses it. The first failure sticks and later reads give what an absent field would, so a parser
// reads all that it wants and checks once. As for Go, which writes these files, null is the same as absent.
#pragma once

#include <jansson.h>

#include "base/failure.h"
#include "base/strings.h"

struct reading {
	struct failure *failure;
	int error;
};

struct field {
	struct reading *reading;
	json_t *value; // NULL if it is absent
	char path[120];
};

// Gives a new reference to the object that `text` holds, or NULL.
MUST_CHECK json_t *fields_parse(const char *text, struct failure *failure);
struct field field_root(struct reading *reading, json_t *value, const char *name);

struct field field_member(struct field object, const char *key);
struct field field_required(struct field object, const char *key);
// For json_object_foreach, which takes NULL for no members.
json_t *field_object(struct field field);
size_t field_count(struct field list);
struct field field_item(struct field list, size_t index);

// "" if it is absent. It lasts as long as the JSON does.
const char *field_text(struct field field);
// The same, but it must start with a slash.
const char *field_absolute_path(struct field field);
bool field_flag(struct field field);
// Each gives 0 if it is absent.
uint64_t field_unsigned(struct field field, uint64_t largest);
int64_t field_signed(struct field field, int64_t least, int64_t largest);
// A user's or a group's.
uint32_t field_id(struct field field);
// Adds a list of strings to `out`.
void field_strings(struct field list, struct strings *out);

// A table of the words that a field may hold. It ends with a NULL name.
struct choice {
	const char *name;
	uint32_t value;
};

// NULL after a failure.
const struct choice *field_choice(struct field field, const struct choice *choices, const char *kind);
const struct choice *choice_find(const struct choice *choices, const char *name);
// The names, as a new list.
json_t *choices_to_json(const struct choice *choices);

PRINTF_LIKE(2, 3) void field_refuse(struct field field, const char *format, ...);
// Refuses a field that asks for something: one that is not absent, false, zero or empty.
void field_forbid(struct field field, const char *reason);
// Fails for lack of memory, unless `has_memory`.
void field_check_memory(struct field field, bool has_memory);
