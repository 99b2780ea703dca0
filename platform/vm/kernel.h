// The guest's kernel: finding a packaged one, and its parts.
#pragma once

#include "base/buffer.h"
#include "base/failure.h"
#include "base/strings.h"

// Gives the path of the best one that is installed and can be read, for the caller to free.
MUST_CHECK int kernel_find(char **path, struct failure *failure);

// Adds the folders in which the modules of the kernel at this absolute path are looked for, in order. They
// need not exist. 0 or -ENOMEM.
MUST_CHECK int kernel_list_module_folders(const char *path, struct strings *out);

// A bzImage or an uncompressed kernel, mapped.
struct kernel {
	const char *path;
	int fd;
	const uint8_t *bytes;
	size_t size;
	struct strings module_folders;
};

// Refuses a file that is neither. Close it either way.
MUST_CHECK int kernel_open(struct kernel *kernel, const char *path, struct failure *failure);
void kernel_close(struct kernel *kernel);

bool kernel_is_packed(const struct kernel *kernel);
// Writes the uncompressed form of a packed one to the empty file `out`, or leaves that empty if this form has
// no PVH entry by which to boot it. -ENOPKG if this host has no program for its compression.
MUST_CHECK int kernel_unpack(const struct kernel *kernel, int out);

// Adds the uncompressed content of the module `name`, such as "drivers/char/virtio_console", to `out`. Adds
// nothing if the kernel has no such file, as when the driver is built in.
MUST_CHECK int kernel_read_module(const struct kernel *kernel, const char *name, struct buffer *out,
				  struct failure *failure);
