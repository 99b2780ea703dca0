#include "platform/lockdown/filter.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/host.h"

#ifdef SR_DEBUG
// LeakSanitizer inspects the process with ptrace and /proc, which no filter allows.
const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
	return "detect_leaks=0";
}
#endif

int filter_install(const struct filter *filter)
{
	// Before it adds or trims a thread's arena, glibc reads files in /sys and /proc.
	mallopt(M_ARENA_MAX, 1);

	struct sock_fprog program = {filter->length, (struct sock_filter *)filter->instructions};
	unsigned flags = SECCOMP_FILTER_FLAG_TSYNC | SECCOMP_FILTER_FLAG_TSYNC_ESRCH;
	return (int)host_result(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program));
}
