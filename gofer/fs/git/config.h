// Reads a git config as git does, but refuses whatever the two could read differently.
#pragma once

#include "base/buffer.h"

enum config_item_kind {
	CONFIG_OTHER, // blank space or a comment
	CONFIG_SECTION,
	CONFIG_SETTING,
};

// Zero it and set `at` to the text, which ends with a NUL. The other fields describe the last item read.
struct config_reader {
	const char *at;
	enum config_item_kind kind;
	const char *start;     // the item's own text runs from here to `at`
	const char *header;    // the text of the section's header,
	size_t header_length;  // with its brackets
	struct buffer section; // as "remote.origin": only the subsection keeps its case
	struct buffer key;     // as "remote.origin.url"
	struct buffer value;   // without quotes and escapes; "true" if there is no equals sign
	bool failed;           // bad syntax, or no memory
};

// False at the end, and on failure.
bool config_next(struct config_reader *reader);
// The same, but passes over all except settings.
bool config_next_setting(struct config_reader *reader);
void config_reader_free(struct config_reader *reader);
#define SCOPED_CONFIG_READER __attribute__((cleanup(config_reader_free)))
