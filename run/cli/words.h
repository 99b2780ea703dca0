// For subcommands with a few flags of their own, beside those of a run.
#pragma once

#include "base/macros.h"

// If *words starts with that flag, in any of the spellings `--flag VALUE`, `--flag=VALUE`, `-f VALUE` and
// `-fVALUE`, steps past it and gives its value, which is NULL if it is missing. `letter` may be 0.
bool flag_take(char *const **words, const char *flag, char letter, const char **value);
// The run's flag that `word` ends with, if the next word is its value; else NULL.
const struct option_row *flag_awaiting_value(const char *word);
// How many words the run's flag at the start of `words` takes: 2 if its value stands apart, else 1.
size_t flag_word_count(char *const *words);
