#include "base/host.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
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

int host_read_whole(int fd, struct buffer *out)
{
	struct stat status;
	if (fstat(fd, &status) < 0 || lseek(fd, 0, SEEK_SET) < 0)
		return host_error();
	void *room = buffer_extend(out, (size_t)status.st_size);
	return room ? host_read_all(fd, room, (size_t)status.st_size) : -ENOMEM;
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

// All are copied above their targets first, so that placing one cannot overwrite another.
int host_keep_descriptors(int *given, int count)
{
	for (int i = 0; i < count; i++)
		if (given[i] >= 0 && (given[i] = fcntl(given[i], F_DUPFD_CLOEXEC, count)) < 0)
			return host_error();
	for (int i = 0; i < count; i++) {
		if (given[i] < 0)
			close(i);
		else if (dup2(given[i], i) < 0)
			return host_error();
	}
	closefrom(count);
	return 0;
}

int host_share_memory(const char *name, size_t size, void **out)
{
	SCOPED_FD int fd = (int)host_result(memfd_create(name, MFD_CLOEXEC));
	if (fd < 0)
		return fd;
	if (ftruncate(fd, (off_t)size))
		return host_error();
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, fd, 0);
	if (memory == MAP_FAILED)
		return host_error();
	*out = memory;
	return take_fd(&fd);
}
