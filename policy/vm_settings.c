#include "policy/vm_settings.h"

#include <string.h>

#include "base/alloc.h"
#include "base/escape.h"

// A guest kernel sets up a record for each page at boot, so memory that is never used still costs.
#define DEFAULT_VM_MEMORY (2 * GIB)

int settings_set_vm(const struct source *source, const char *text)
{
	source->settings->vm.is_wanted = !text || strcmp(text, "true") == 0;
	return 0;
}

int settings_set_vm_accel(const struct source *source, const char *text)
{
	source->settings->vm.has_accel = true;
	source->settings->vm.is_emulated = strcmp(text, "tcg") == 0;
	if (!source->settings->vm.is_emulated && strcmp(text, "kvm") != 0)
		return refuse(source->failure, "\"%s\" is neither kvm nor tcg", escaped(text).text);
	return 0;
}

int settings_set_vm_kernel(const struct source *source, const char *text)
{
	mem_free(TAKE(source->settings->vm.kernel));
	return source_expand_path(source, text, &source->settings->vm.kernel);
}

int vm_settings_resolve(const struct vm_settings *vm, struct limits *limits, struct failure *failure)
{
	if (!vm->is_wanted && (vm->has_accel || vm->kernel))
		return refuse(failure, "%s starts no virtual machine by itself; add --vm",
			      vm->has_accel ? "--vm-accel" : "--vm-kernel");
	if (vm->is_wanted && !limits->is_given[LIMIT_MEMORY])
		limits->value[LIMIT_MEMORY] = min_size(limits->value[LIMIT_MEMORY], DEFAULT_VM_MEMORY);
	return 0;
}
