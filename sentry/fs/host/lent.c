#include "sentry/fs/host/lent.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/host.h"
#include "sentry/fs/tty/modes.h"

static long describe(int fd, struct lent_description *out)
{
	memset(out, 0, sizeof *out);
	out->flags = fcntl(fd, F_GETFL);
	if (out->flags < 0 || fstat(fd, &out->status) != 0)
		return host_error();
	struct terminal_modes modes;
	out->can_seek = host_result(lseek(fd, 0, SEEK_CUR)) != -ESPIPE;
	out->is_terminal = S_ISCHR(out->status.st_mode) && ioctl(fd, TERMINAL_GET_MODES2, &modes) == 0;
	return 0;
}

static long readiness(int fd)
{
	struct pollfd request = {.fd = fd, .events = LENT_EVENTS};
	return poll(&request, 1, 0) > 0 ? (uint16_t)request.revents : 0;
}

static long readable_bytes(int fd)
{
	int count = 0;
	return ioctl(fd, FIONREAD, &count) < 0 ? host_error() : count;
}

static size_t fixed_size(uint32_t operation)
{
	if (operation == LENT_DESCRIBE)
		return sizeof(struct lent_description);
	if (operation == LENT_TERMINAL_MODES)
		return sizeof(struct terminal_modes);
	return operation == LENT_TERMINAL_SIZE ? sizeof(struct winsize) : 0;
}

size_t lent_reply_size(const struct lent_request *request, long result)
{
	if (result < 0)
		return 0;
	return request->operation == LENT_READ ? (size_t)result : fixed_size(request->operation);
}

long lent_perform(int fd, const struct lent_request *request, void *data)
{
	struct iovec bytes = {data, request->size};
	int flags = request->detail & (RWF_NOWAIT | RWF_APPEND);
	if (request->size < fixed_size(request->operation))
		return -EINVAL;
	switch (request->operation) {
	case LENT_DESCRIBE:
		return describe(fd, data);
	case LENT_READ:
		return host_result(preadv2(fd, &bytes, 1, request->offset, flags));
	case LENT_WRITE:
		return host_result(pwritev2(fd, &bytes, 1, request->offset, flags));
	case LENT_SEEK:
		return host_result(lseek(fd, request->offset, request->detail));
	case LENT_TRUNCATE:
		return host_result(ftruncate(fd, request->offset));
	case LENT_SYNC:
		return host_result(request->detail ? fdatasync(fd) : fsync(fd));
	case LENT_POLL:
		return readiness(fd);
	case LENT_READABLE_BYTES:
		return readable_bytes(fd);
	case LENT_PIPE_SIZE:
		return host_result(fcntl(fd, F_GETPIPE_SZ));
	case LENT_TERMINAL_MODES:
		return host_result(ioctl(fd, TERMINAL_GET_MODES2, data));
	case LENT_TERMINAL_SIZE:
		return host_result(ioctl(fd, TIOCGWINSZ, data));
	default:
		return -EINVAL;
	}
}
