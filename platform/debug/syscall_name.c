#include "platform/debug/syscall_name.h"

#include "base/macros.h"

// Not pointers, which the loader would have to relocate at every start.
static const char names[][32] = {
#include "syscall_names.inc"
};

const char *syscall_name(uint64_t number)
{
	return number < ARRAY_SIZE(names) && names[number][0] ? names[number] : NULL;
}
