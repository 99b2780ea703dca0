#include "gofer/wire/report.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/host.h"

#define TEXT_COUNT 5

// The texts follow it, each with a NUL.
struct report_header {
	nanos sent_at;
	int64_t value;
	uint32_t kind;
	struct actor actor;
};

static int report_channel = -1;
static struct report_wishes kinds;
static struct report_page *shared_page;
static struct actor (*actor_source)(void);
static _Thread_local struct actor thread_actor;

void report_start(int channel, struct report_wishes wishes, struct report_page *page)
{
	report_channel = channel;
	kinds = wishes;
	shared_page = page;
}

bool report_is_wanted(enum report_kind kind)
{
	return kinds.wanted & REPORT_BIT(kind);
}

void report_set_actor_source(struct actor (*source)(void))
{
	actor_source = source;
}

void report_set_thread_actor(struct actor actor)
{
	thread_actor = actor;
}

struct actor report_actor(void)
{
	return actor_source ? actor_source() : thread_actor;
}

void report_count(enum tally tally, uint64_t amount)
{
	if (shared_page)
		atomic_fetch_add_explicit(&shared_page->tallies[tally], amount, memory_order_relaxed);
}

// Allocates nothing, so that a report cannot be lost by using up a gofer's memory.
void report_send(const struct report *report)
{
	if (!report_is_wanted(report->kind))
		return;
	struct report_header header = {clock_now(), report->value, report->kind,
				       report->actor ? *report->actor : report_actor()};
	const char *texts[TEXT_COUNT] = {report->op, report->target, report->detail, report->rule,
					 report->fix};
	struct iovec parts[1 + 2 * TEXT_COUNT] = {{&header, sizeof header}};
	for (size_t i = 0; i < TEXT_COUNT; i++) {
		const char *text = texts[i] ? texts[i] : "";
		parts[1 + 2 * i] = (struct iovec){(char *)text, strnlen(text, REPORT_MAX_TEXT)};
		parts[2 + 2 * i] = (struct iovec){(char *)"", 1};
	}
	struct msghdr message = {.msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts)};
	while (host_result(sendmsg(report_channel, &message, MSG_NOSIGNAL)) == -EINTR)
		continue;
	if (kinds.fatal & REPORT_BIT(report->kind))
		report_halt();
}

// Nothing more is ever sent to us, so the read ends only with the supervisor.
void report_halt(void)
{
	while (host_result(read(report_channel, &(char){0}, 1)) == -EINTR)
		continue;
	_exit(EXIT_FAILURE);
}

void report_activity(void)
{
	if (shared_page && shared_page->awaits_activity &&
	    atomic_exchange(&shared_page->awaits_activity, false))
		report_send(&(struct report){.kind = REPORT_ACTIVE});
}

static const char *take_text(struct cursor *message)
{
	const char *text = (const char *)message->at;
	size_t length = message->failed ? 0 : strnlen(text, message->left);
	return cursor_take(message, length + 1) ? text : "";
}

bool report_decode(struct cursor *message, struct report *out, struct actor *actor)
{
	struct report_header header;
	cursor_copy(message, &header, sizeof header);
	*actor = header.actor;
	actor->name[sizeof actor->name - 1] = '\0';
	*out = (struct report){.kind = header.kind, .value = header.value, .actor = actor};
	out->op = take_text(message);
	out->target = take_text(message);
	out->detail = take_text(message);
	out->rule = take_text(message);
	out->fix = take_text(message);
	return cursor_finished(message) && header.kind < REPORT_KIND_COUNT;
}
