// Gets files onto the disk, so that what an apply does next cannot overtake them in a power cut.
#pragma once

#include "base/strings.h"

// Each path is absolute; those that lead nowhere are passed over. To keep a name, give its folder too. 0 or a
// negative errno.
MUST_CHECK int flush_paths(struct strings *paths);
// For an open file or folder. A file system that cannot flush is no error.
MUST_CHECK int flush_descriptor(int fd);
// Through the nearest folder to that path that can be read.
MUST_CHECK int flush_file_system(const char *path);
