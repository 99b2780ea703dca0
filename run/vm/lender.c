#include "run/vm/lender.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "base/alloc.h"
#include "base/host.h"
#include "base/thread.h"
#include "gofer/wire/frame.h"
#include "sentry/fs/host/lent.h"

struct loan {
	int fd, channel;
	int changes; // an epoll descriptor, once the guest watches
};

static int watch(struct loan *loan)
{
	if (loan->changes < 0)
		loan->changes = (int)host_result(epoll_create1(EPOLL_CLOEXEC));
	struct epoll_event event = {.events = LENT_EVENTS | EPOLLET};
	return loan->changes < 0
		       ? loan->changes
		       : (int)host_result(epoll_ctl(loan->changes, EPOLL_CTL_ADD, loan->fd, &event));
}

static bool tell(const struct loan *loan, struct lent_reply reply, void *data, size_t size)
{
	struct iovec parts[] = {{&reply, sizeof reply}, {data, size}};
	return sendmsg(loan->channel, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, MSG_NOSIGNAL) > 0;
}

static bool perform(struct loan *loan, struct lent_request request, void *data)
{
	long result = request.operation == LENT_WATCH ? watch(loan) : lent_perform(loan->fd, &request, data);
	return tell(loan, (struct lent_reply){.result = result}, data, lent_reply_size(&request, result));
}

static bool answer(struct loan *loan, void *data)
{
	struct lent_request request;
	struct iovec parts[] = {{&request, sizeof request}, {data, LENT_MAX_DATA}};
	ssize_t got = recvmsg(loan->channel, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, 0);
	if (got < (ssize_t)sizeof request || request.size > LENT_MAX_DATA ||
	    (size_t)got != sizeof request + (request.operation == LENT_WRITE ? request.size : 0))
		return false;
	return perform(loan, request, data);
}

static bool ring(const struct loan *loan)
{
	struct epoll_event event;
	return epoll_wait(loan->changes, &event, 1, 0) < 1 ||
	       tell(loan, (struct lent_reply){.bell = event.events}, NULL, 0);
}

void lender_serve(int fd, int channel)
{
	struct loan loan = {fd, channel, -1};
	SCOPED_MEM void *data = mem_alloc_raw(LENT_MAX_DATA);
	for (bool goes_on = data && perform(&loan, LENT_DESCRIBE_REQUEST, data); goes_on;) {
		struct pollfd watched[] = {{channel, POLLIN, 0}, {loan.changes, POLLIN, 0}};
		poll(watched, ARRAY_SIZE(watched), -1);
		goes_on =
			(!watched[1].revents || ring(&loan)) && (!watched[0].revents || answer(&loan, data));
	}
	host_close(&loan.changes);
}

static void *run_thread(void *argument)
{
	SCOPED_MEM struct loan *loan = argument;
	lender_serve(loan->fd, loan->channel);
	host_close(&loan->fd);
	host_close(&loan->channel);
	return NULL;
}

static int start_thread(struct loan loan)
{
	struct loan *copy = mem_copy(&loan, sizeof loan);
	int error = copy ? thread_start(run_thread, copy, NULL) : -ENOMEM;
	if (error < 0)
		mem_free(copy);
	return error;
}

int lender_start(int fd)
{
	int ends[2] = {-1, -1};
	int error = wire_connect(ends);
	if (error == 0)
		error = start_thread((struct loan){fd, ends[0], -1});
	if (error == 0)
		return ends[1];
	host_close(&ends[0]);
	host_close(&ends[1]);
	host_close(&fd);
	return error;
}
