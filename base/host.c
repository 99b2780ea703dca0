#include "base/host.h"

#include <errno.h>
#include <unistd.h>

__attribute__((noinline)) int host_error(void)
{
	__asm__ volatile("" ::: "memory");
	return -errno;
}

long host_result(long result)
{
	return result == -1 ? host_error() : result;
}

void host_close(int *fd)
{
	if (*fd >= 0)
		close(take_fd(fd));
}

int host_read_all(int fd, void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		long got = host_result(read(fd, (char *)data + done, size - done));
		if (got == -EINTR)
			continue;
		if (got <= 0)
			return got ? (int)got : -EPIPE;
		done += (size_t)got;
	}
	return 0;
}

int host_write_all(int fd, const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		long put = host_result(write(fd, (const char *)data + done, size - done));
		if (put == -EINTR)
			continue;
		if (put < 0)
			return (int)put;
		done += (size_t)put;
	}
	return 0;
}
