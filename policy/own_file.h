// The files that a policy is made of. The next run depends on them, so the workload must not change them.
#pragma once

#include "policy/settings.h"

// Reads the text file that `name` means to this source, and adds it to the run's own files. The caller frees
// `path`, its absolute path, even on failure.
MUST_CHECK int own_file_read(const struct source *source, const char *name, size_t limit, char **path,
			     struct buffer *text);
// Reads one of at most TEXT_FILE_MAX bytes, and has `parse` take its text, with a copy of the source that
// names the file. `parse` may change all three.
MUST_CHECK int own_file_parse(const struct source *source, const char *name,
			      int (*parse)(struct source file, char *path, char *text));
