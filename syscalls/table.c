#include "syscalls/table.h"

#include <sys/syscall.h>

#define STALE_RETRIES 16

// A number that is listed twice is a duplicate case here, so the compiler refuses it.
__attribute__((noinline)) static long invoke_once(struct task *task, uint64_t number,
						  const struct syscall_args *args)
{
	switch (number) {
#define SYSCALL(number, name, format, support, note) \
	case number: \
		return sys_##name(task, args);
#define ABSENT(number, name, error, note) \
	case number: \
		return -(error);
#include "syscalls/table/all.def"
#undef SYSCALL
#undef ABSENT
	default:
		return -ENOSYS;
	}
}

// ESTALE says that the host replaced a name which we had cached, that the name is now forgotten, and that the
// call had no effect. Only close takes effect even when it fails.
long syscall_invoke(struct task *task, uint64_t number, const struct syscall_args *args)
{
	long result = invoke_once(task, number, args);
	for (int retry = 0; result == -ESTALE && number != SYS_close && retry < STALE_RETRIES; retry++)
		result = invoke_once(task, number, args);
	return result;
}

const struct syscall_description *syscall_describe(uint64_t number)
{
	static const struct syscall_description unlisted;
	static const struct syscall_description descriptions[SYSCALL_LIMIT] = {
#define SYSCALL(number, name, format, support, note) [number] = {#name, format},
#define ABSENT(number, name, error, note) [number] = {#name, "xxx"},
#include "syscalls/table/all.def"
#undef SYSCALL
#undef ABSENT
	};
	return number < SYSCALL_LIMIT ? &descriptions[number] : &unlisted;
}
