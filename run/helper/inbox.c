#include "run/helper/inbox.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/host.h"
#include "base/log.h"
#include "gofer/wire/frame.h"

#define FROM_ANY (REPORT_BIT(REPORT_DENY) | REPORT_BIT(REPORT_FAILURE))

static const uint32_t allowed_kinds[HELPER_COUNT] = {
	[SENTRY] = FROM_ANY | REPORT_BIT(REPORT_MISS) | REPORT_BIT(REPORT_EXEC) | REPORT_BIT(REPORT_EXIT) |
		   REPORT_BIT(REPORT_UNSUPPORTED) | REPORT_BIT(REPORT_LIMIT) | REPORT_BIT(REPORT_ACTIVE),
	[FILE_GOFER] = FROM_ANY | REPORT_BIT(REPORT_WRITE) | REPORT_BIT(REPORT_HOLD),
	[NET_GOFER] = FROM_ANY | REPORT_BIT(REPORT_RESOLVE) | REPORT_BIT(REPORT_CONNECT) |
		      REPORT_BIT(REPORT_REQUEST) | REPORT_BIT(REPORT_SECRET),
};

static int map_page(int fd, struct report_page **out)
{
	void *page = mmap(NULL, sizeof **out, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (page == MAP_FAILED)
		return host_error();
	*out = page;
	return (int)host_result(madvise(page, sizeof **out, MADV_DONTFORK));
}

// Sealed, or a helper could shrink it under the supervisor.
static int create_page(struct report_page **out)
{
	SCOPED_FD int fd = memfd_create("tallies", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (fd < 0 || ftruncate(fd, sizeof **out) < 0 ||
	    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) < 0)
		return host_error();
	int error = map_page(fd, out);
	return error < 0 ? error : take_fd(&fd);
}

struct inbox *inbox_create(int events)
{
	// The pages of its message are not touched until one comes.
	struct inbox *inbox = mem_alloc_raw(sizeof *inbox);
	if (!inbox) {
		host_close(&events);
		return NULL;
	}
	inbox->events = events;
	memset(inbox->channels, 0, sizeof inbox->channels);
	return inbox;
}

int inbox_connect(struct inbox *inbox, enum helper helper, struct report_wishes wishes)
{
	struct inbox_channel *channel = &inbox->channels[helper];
	int ends[2];
	int error = wire_connect(ends);
	if (error < 0)
		return error;
	*channel = (struct inbox_channel){.is_open = true, .fd = ends[0]};
	SCOPED_FD int helpers_end = ends[1];
	SCOPED_FD int page = helper == FILE_GOFER ? -1 : create_page(&channel->page);
	if (page < 0 && helper != FILE_GOFER)
		return page;

	struct buffer greeting = {.data = (char *)&wishes, .length = sizeof wishes};
	error = wire_send(channel->fd, 0, &greeting, page);
	if (error == 0)
		error = (int)host_result(epoll_ctl(inbox->events, EPOLL_CTL_ADD, channel->fd,
						   &(struct epoll_event){.events = EPOLLIN}));
	return error < 0 ? error : take_fd(&helpers_end);
}

static void report_failure_line(const char *line)
{
	report_send(&(struct report){REPORT_FAILURE, .detail = line, .actor = &(struct actor){0}});
}

int inbox_join(int channel)
{
	SCOPED_MEM struct wire_frame *greeting = mem_alloc_raw(sizeof *greeting);
	SCOPED_FD int page_fd = -1;
	struct report_page *page = NULL;
	int error = greeting ? wire_receive(channel, greeting, &page_fd) : -ENOMEM;
	if (error == 0 && page_fd >= 0)
		error = map_page(page_fd, &page);
	if (error < 0)
		return error;
	struct report_wishes wishes;
	struct cursor body = wire_body(greeting);
	cursor_copy(&body, &wishes, sizeof wishes);
	report_start(channel, wishes, page);
	log_copy_errors_to(report_failure_line);
	return 0;
}

static void hang_up(struct inbox_channel *channel)
{
	if (channel->is_open)
		host_close(&channel->fd);
	channel->is_open = false;
}

// When the channel's next report was sent; NEVER if it has none.
static nanos peek(struct inbox_channel *channel)
{
	nanos sent_at = 0;
	long got = channel->is_open
			   ? host_result(recv(channel->fd, &sent_at, sizeof sent_at, MSG_PEEK | MSG_DONTWAIT))
			   : -EAGAIN;
	if (got <= 0 && got != -EAGAIN)
		hang_up(channel);
	return got > 0 ? min_i64(sent_at, NEVER - 1) : NEVER;
}

// The Sentry is looked at last, since what it reports often causes what a gofer does.
static enum helper oldest_sender(struct inbox *inbox)
{
	enum helper oldest = HELPER_COUNT;
	nanos oldest_time = NEVER;
	for (int helper = HELPER_COUNT - 1; helper >= 0; helper--) {
		nanos sent_at = peek(&inbox->channels[helper]);
		if (sent_at < oldest_time) {
			oldest = helper;
			oldest_time = sent_at;
		}
	}
	return oldest;
}

bool inbox_take(struct inbox *inbox, enum helper *sender, struct report *out)
{
	*sender = oldest_sender(inbox);
	if (*sender == HELPER_COUNT)
		return false;
	ssize_t got = recv(inbox->channels[*sender].fd, inbox->message, sizeof inbox->message, MSG_DONTWAIT);
	struct cursor message = cursor_over(inbox->message, (size_t)max_i64(got, 0));
	if (!report_decode(&message, out, &inbox->actor) || !(allowed_kinds[*sender] & REPORT_BIT(out->kind)))
		out->kind = REPORT_KIND_COUNT;
	return true;
}

uint64_t inbox_tally(const struct inbox *inbox, enum helper helper, enum tally tally)
{
	const struct report_page *page = inbox ? inbox->channels[helper].page : NULL;
	return page ? page->tallies[tally] : 0;
}

void inbox_await_activity(struct inbox *inbox)
{
	if (inbox->channels[SENTRY].page)
		inbox->channels[SENTRY].page->awaits_activity = true;
}

void inbox_free(struct inbox *inbox)
{
	if (!inbox)
		return;
	for (size_t i = 0; i < HELPER_COUNT; i++) {
		hang_up(&inbox->channels[i]);
		if (inbox->channels[i].page)
			munmap(TAKE(inbox->channels[i].page), sizeof(struct report_page));
	}
	host_close(&inbox->events);
	mem_free(inbox);
}
