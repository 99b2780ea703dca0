// Command-line flags. They end at "--" or at the first word that is not one, and are never abbreviated.
#pragma once

#include "policy/settings.h"

// Applies the flags at the start of `words`, which ends with NULL, and gives how many words they were, "--"
// included.
MUST_CHECK int flags_parse(char *const *words, const struct caller *caller, struct settings *settings,
			   struct failure *failure);
// Adds a line of help for each flag.
void flags_describe(struct buffer *out);
