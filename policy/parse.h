// Policy files. Whatever is not understood is refused, with the file, the line and the key.
#pragma once

#include "policy/settings.h"

#define POLICY_VERSION 1

// Adds the file's content to source->settings. Its relative paths start from the file's folder.
MUST_CHECK int policy_file_load(const struct source *source, const char *path);
// The same for normalized text, which it changes. source->origin is the file's name, already escaped.
MUST_CHECK int policy_text_parse(const struct source *source, char *text);
