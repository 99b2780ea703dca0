// The keys and flags that put a sandbox into a virtual machine, and the limits that it then has by default.
#pragma once

#include "policy/settings.h"

// `text` is NULL for the flag, and "true" or "false" for the key.
MUST_CHECK int settings_set_vm(const struct source *source, const char *text);
MUST_CHECK int settings_set_vm_accel(const struct source *source, const char *text);
MUST_CHECK int settings_set_vm_kernel(const struct source *source, const char *text);

// Lowers the default memory limit, which has been applied to `limits`, to one that suits a virtual machine.
// Refuses the flags about one if none was asked for.
MUST_CHECK int vm_settings_resolve(const struct vm_settings *vm, struct limits *limits,
				   struct failure *failure);
