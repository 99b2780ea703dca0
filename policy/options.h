// The one table of policy keys and flags. The parsers of files and of command lines, the help text, the
// spelling hints, completion and the JSON Schema all read it.
#pragma once

#include "policy/settings.h"

// What the key holds in a file.
enum option_shape {
	SHAPE_SINGLE, // a string or a number
	SHAPE_LIST,   // of strings, or of objects if the row has `fields`
	SHAPE_MAP,    // from names to strings, or to objects if the row has `fields`
	SHAPE_SWITCH, // true or false, which `apply` gets as text
};

#define OPTION_MAX_FIELDS 5

// One key of an object in a list or a map. The first is required.
struct option_field {
	const char *name;
	enum {
		FIELD_TEXT,
		FIELD_BOOLEAN,
		FIELD_LIST, // of strings
	} type;
};

// What an object held for a field.
struct field_value {
	const char *text;
	bool flag;
	struct strings list;
	bool is_given;
};

struct option_row {
	const char *key;  // dotted; NULL for a flag alone
	const char *flag; // with its dashes; NULL for a key alone
	char letter;
	const char *argument; // its name in the help; NULL if the flag takes none
	const char *help;
	enum option_shape shape;
	bool comes_first; // applied before the other flags, wherever it stands

	int (*apply)(const struct source *source, const char *text);
	int (*apply_pair)(const struct source *source, const char *name, const char *value);
	int (*apply_object)(const struct source *source, const struct field_value *values);
	int (*apply_named_object)(const struct source *source, const char *name,
				  const struct field_value *values);
	struct option_field fields[OPTION_MAX_FIELDS];
};

// Ends at a row with neither key nor flag.
extern const struct option_row option_rows[];

#define options_for_each(row) for (const struct option_row *row = option_rows; row->key || row->flag; row++)
