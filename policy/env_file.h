// Files of variables, as Docker and dotenv users write them: NAME=VALUE or a bare NAME on each line, with
// comments, `export` and quotes. Nothing is expanded, and no failure repeats a value.
#pragma once

#include "policy/settings.h"

MUST_CHECK int env_file_load(const struct source *source, const char *path);
// The same for normalized text. source->origin is the file's name, already escaped.
MUST_CHECK int env_text_parse(const struct source *source, const char *text);
