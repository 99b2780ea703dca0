#include "platform/lockdown/sentry.h"

#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "platform/lockdown/filter.h"
#include "platform/lockdown/landlock.h"
#include "platform/lockdown/privileges.h"

extern const struct filter sentry_filter;

// Replaces glibc's, which calls newfstatat. That takes a path too, and Landlock does not restrict it.
int fstat(int fd, struct stat *buf)
{
	return (int)syscall(SYS_fstat, fd, buf);
}

int sentry_enter_domain(void)
{
	int error = privileges_drop(0);
	if (error)
		return error;
	return landlock_enter(&(struct landlock_rules){0});
}

int sentry_install_filter(void)
{
	return filter_install(&sentry_filter);
}
