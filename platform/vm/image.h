// The two files that a guest boots from: a kernel, uncompressed if that can be done, and an initramfs with
// our init, which holds the Sentry too, and the kernel's drivers for the ports. Both are made without
// privilege, and cached.
#pragma once

#include "base/failure.h"

// In the initramfs, and in the folder that `programs` names.
#define GUEST_INIT "init"
// The modules lie at /module0 and so on. Some numbers may be missing.
#define GUEST_MODULE_FORMAT "module%zu"
#define GUEST_MODULE_COUNT 4

struct guest_image {
	int kernel, initramfs;
};

// Where `cache` cannot be used, they are made in memory for this one boot. Close it either way.
MUST_CHECK int guest_image_open(struct guest_image *image, const char *kernel, const char *programs,
				const char *cache, struct failure *failure);
void guest_image_close(struct guest_image *image);
