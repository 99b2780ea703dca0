// Command-line flags. They end at "--" or at the first word that is not one, and are never abbreviated.
#pragma once

#include "policy/settings.h"

// Applies the flags at the start of `words`, which ends with NULL, and gives how many words they were, "--"
// included.
MUST_CHECK int flags_parse(char *const *words, const struct caller *caller, struct settings *settings,
			   struct failure *failure);
// What can be told of those flags without applying them. If one cannot be read, all words count.
struct flag_survey {
	size_t word_count;
	bool has_help, has_version;
};
struct flag_survey flags_survey(char *const *words);
// Adds a line of help for each flag.
void flags_describe(struct buffer *out);
