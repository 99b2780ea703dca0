#include "run/record/outlet.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd_alias.h"
#include "base/host.h"
#include "base/text.h"

// For each step of urgency.
#define BACKLOG_BYTES (512 * KIB)
#define TOTAL_BYTES (256 * MIB)

#define PATIENCE SECOND
#define READER_POLL_MILLISECONDS 10
#define OPEN_FLAGS (O_NONBLOCK | O_NOCTTY | O_CLOEXEC)

int descriptor_named(const char *path)
{
	static const char *const folders[] = {"/dev/fd/", "/proc/self/fd/"};
	if (strcmp(path, "/dev/stdout") == 0)
		return STDOUT_FILENO;
	if (strcmp(path, "/dev/stderr") == 0)
		return STDERR_FILENO;
	for (size_t i = 0; i < ARRAY_SIZE(folders); i++) {
		if (!text_starts_with(path, folders[i]))
			continue;
		const char *digits = path + strlen(folders[i]);
		char *end;
		long fd = strtol(digits, &end, 10);
		if (end > digits && !*end && fd >= 0 && fd <= INT_MAX)
			return (int)fd;
	}
	return -1;
}

// Opening a pipe or a terminal anew lets it be non-blocking for us alone.
int outlet_open_descriptor(struct outlet *outlet, int fd, int events)
{
	struct stat status;
	if (fstat(fd, &status) < 0)
		return host_error();
	if ((fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY)
		return -EBADF;
	bool can_reopen = S_ISFIFO(status.st_mode) || S_ISCHR(status.st_mode);
	int own = can_reopen ? open(fd_alias_of(fd).text, O_WRONLY | OPEN_FLAGS) : -1;
	if (own < 0 && (own = fcntl(fd, F_DUPFD_CLOEXEC, 3)) < 0)
		return host_error();
	*outlet = (struct outlet){
		.is_open = true, .fd = own, .events = events, .is_socket = S_ISSOCK(status.st_mode)};
	return 0;
}

// A FIFO's reader is often started at the same time as we are. One that comes later still finds what the
// FIFO holds, as long as the run lasts.
static int open_path(const char *path)
{
	for (nanos deadline = deadline_after(PATIENCE); clock_now() < deadline;
	     poll(NULL, 0, READER_POLL_MILLISECONDS)) {
		int fd = (int)host_result(
			open(path, O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | OPEN_FLAGS, 0666));
		if (fd != -ENXIO)
			return fd;
	}
	return (int)host_result(open(path, O_RDWR | O_NOFOLLOW | OPEN_FLAGS));
}

int outlet_open_path(struct outlet *outlet, const char *path, int events)
{
	if (descriptor_named(path) >= 0)
		return outlet_open_descriptor(outlet, descriptor_named(path), events);
	int fd = open_path(path);
	if (fd >= 0)
		*outlet = (struct outlet){.is_open = true, .fd = fd, .events = events};
	return fd < 0 ? fd : 0;
}

static bool has_room(const struct outlet *outlet, int milliseconds)
{
	return poll(&(struct pollfd){outlet->fd, POLLOUT, 0}, 1, milliseconds) > 0;
}

static void drop_backlog(struct outlet *outlet)
{
	for (size_t i = 0; i < outlet->backlog.length; i++)
		outlet->dropped += byte_queue_front(&outlet->backlog)[i] == '\n';
	byte_queue_clear(&outlet->backlog);
}

// Whole lines and at most PIPE_BUF, which a pipe takes entirely or not at all, even among other writers.
static long write_some(const struct outlet *outlet)
{
	const char *bytes = byte_queue_front(&outlet->backlog);
	size_t size = min_size(outlet->backlog.length, PIPE_BUF);
	const char *line_end = memrchr(bytes, '\n', size);
	size = line_end ? (size_t)(line_end - bytes) + 1 : size;
	if (!has_room(outlet, 0))
		return -EAGAIN;
	return host_result(outlet->is_socket ? send(outlet->fd, bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL)
					     : write(outlet->fd, bytes, size));
}

void outlet_flush(struct outlet *outlet)
{
	long written = 1;
	while (outlet->backlog.length > 0 && (written = write_some(outlet)) > 0)
		byte_queue_drop(&outlet->backlog, (size_t)written);
	if (written != -EAGAIN)
		drop_backlog(outlet);
	bool must_wait = outlet->backlog.length > 0;
	if (must_wait != outlet->is_watched &&
	    epoll_ctl(outlet->events, must_wait ? EPOLL_CTL_ADD : EPOLL_CTL_DEL, outlet->fd,
		      &(struct epoll_event){.events = EPOLLOUT}) == 0)
		outlet->is_watched = must_wait;
}

bool outlet_add(struct outlet *outlet, const struct buffer *line, enum urgency urgency)
{
	if (!outlet->is_open)
		return false;
	bool fits = outlet->backlog.length < urgency * BACKLOG_BYTES &&
		    outlet->accepted_bytes < urgency * TOTAL_BYTES;
	if (!fits || line->failed || byte_queue_add(&outlet->backlog, line->data, line->length) < 0) {
		outlet->dropped++;
		return false;
	}
	outlet->accepted_bytes += line->length;
	if (!outlet->is_watched)
		outlet_flush(outlet);
	return true;
}

void outlet_close(struct outlet *outlet)
{
	if (!outlet->is_open)
		return;
	nanos deadline = deadline_after(PATIENCE), left = PATIENCE;
	while (outlet->backlog.length > 0 && left > 0 && has_room(outlet, (int)(left / MILLISECOND))) {
		outlet_flush(outlet);
		left = deadline - clock_now();
	}
	drop_backlog(outlet);
	host_close(&outlet->fd);
	outlet->is_open = false;
}
