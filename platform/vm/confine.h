// Confines a process that is about to execute a virtual machine monitor, so that a guest which takes the
// monitor over has gained little. It can read the system's programs and libraries and use the descriptors
// that it holds. It can write no file, make no socket or process, leave its process group, or name another
// process.
#pragma once

#include "base/macros.h"

// `images` are descriptors of files that it may open again to read. For good.
MUST_CHECK int vmm_confine(const char *program, const int *images, size_t image_count, bool uses_kvm);
