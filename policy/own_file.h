// The files that a policy is made of. The next run depends on them, so the workload must not change them.
#pragma once

#include "policy/settings.h"

// Reads the text file that `name` means to this source, and adds it to the run's own files. The caller frees
// `path`, its absolute path, even on failure.
MUST_CHECK int own_file_read(const struct source *source, const char *name, size_t limit, char **path,
			     struct buffer *text);
