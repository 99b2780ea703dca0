// The stubs' own answers, the bulletin, and the clocks that end the terms of both.
#include <string.h>

#include "base/host.h"
#include "platform/bulletin.h"
#include "platform/host/backend.h"
#include "platform/sched/cpu_x86_64.h"

static struct epochs epochs;
static struct bulletin *bulletin; // NULL on a platform that has none
static int bulletin_fd = -1;
// The statuses are used in turn. For each, the notice that was last given it, or NULL.
static struct notice *status_users[BULLETIN_STATUSES];
static uint32_t next_status;

struct answers *context_answers(struct context *context)
{
	return backend->answers ? backend->answers(context) : NULL;
}

void *context_content_room(struct context *context)
{
	return backend->content_room(context);
}

static void publish_epochs(bool with_settled)
{
	if (!bulletin)
		return;
	atomic_store_explicit(&bulletin->epoch, epochs.any, memory_order_release);
	if (with_settled)
		atomic_store_explicit(&bulletin->settled_epoch, epochs.settled, memory_order_release);
}

int bulletin_descriptor(void)
{
	if (bulletin_fd >= 0)
		return bulletin_fd;
	void *memory;
	int fd = host_share_memory("bulletin", sizeof *bulletin, &memory);
	if (fd < 0)
		return fd;
	bulletin = memory;
	bulletin_fd = fd;
	publish_epochs(true);
	return fd;
}

struct epochs platform_epochs(void)
{
	return epochs;
}

void platform_next_epoch(bool is_settled)
{
	epochs.any++;
	epochs.settled += is_settled;
	publish_epochs(is_settled);
}

static void rewrite(struct notice *notice, int32_t result, const struct announcement *with)
{
	notice->edition++;
	notice->result = result;
	notice->question = with->question;
	notice->audience = with->audience;
	notice->term = (struct answer_term){with->settled_epoch, with->until};
	notice->edition++;
}

static uint64_t end_of(const struct notice *notice)
{
	return notice->term.epoch == epochs.settled ? notice->term.until : 0;
}

// The one that has this question already, or else that which ends first.
static struct notice *place_for(uint64_t question)
{
	struct notice *row = bulletin->rows[question % BULLETIN_ROWS], *chosen = row;
	for (struct notice *notice = row; notice < row + NOTICES_IN_A_ROW; notice++) {
		if (notice->question == question)
			return notice;
		if (end_of(notice) < end_of(chosen))
			chosen = notice;
	}
	return chosen;
}

void platform_announce(const struct announcement *announcement)
{
	struct notice *notice = place_for(announcement->question);
	if (!announcement->status) {
		rewrite(notice, announcement->error ? announcement->error : NOTICE_OF_SUCCESS, announcement);
		return;
	}
	uint32_t index = next_status;
	next_status = (index + 1) % BULLETIN_STATUSES;
	if (status_users[index])
		rewrite(status_users[index], 0, &(struct announcement){0});
	status_users[index] = notice;
	memcpy(bulletin->statuses[index], announcement->status, ANSWERED_STATUS_SIZE);
	rewrite(notice, (int32_t)index, announcement);
}

uint64_t platform_ticks_after(nanos duration)
{
	return cpu_ticks() + (uint64_t)(duration / MICROSECOND) * FEWEST_TICKS_PER_MICROSECOND;
}
