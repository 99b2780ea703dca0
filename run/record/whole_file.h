// A file that is whole or absent, whenever this process is killed. Its folder is opened before the workload
// runs, so nothing that the workload renames or links can send it elsewhere.
#pragma once

#include <limits.h>

#include "base/buffer.h"

// Zeroed, there is none.
struct whole_file {
	bool is_open;
	int folder; // -1 if `fd` is a pipe, a device or a descriptor of the caller's, which is simply written
		    // to
	int fd;     // else a file with no name yet, or -1 where the host cannot make those
	char name[NAME_MAX + 1];
};

// Removes an earlier file of that name, which could be taken for this one. Each gives 0 or a negative errno.
MUST_CHECK int whole_file_open(struct whole_file *file, const char *path);
// Closes it too.
MUST_CHECK int whole_file_write(struct whole_file *file, const struct buffer *content);
