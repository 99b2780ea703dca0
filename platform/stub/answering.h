// What the files share that answer calls in the stub.
#pragma once

#include <errno.h>

#include "platform/stub/stub.h"

// Not a result that any call has.
#define UNANSWERED INT64_MIN

static inline const struct bulletin *stub_bulletin(void)
{
	return (const struct bulletin *)(stub_area() + STUB_BULLETIN_OFFSET);
}

static inline bool is_open(const struct answers *answers, uint32_t offer)
{
	return (atomic_load(&answers->state) & ANSWERS_OPEN) && (answers->offers & offer) == offer;
}

static inline bool holds(const struct answer_term *term)
{
	return term->epoch == atomic_load(&stub_bulletin()->epoch) && cpu_ticks() < term->until;
}

// NULL counts as good: the argument is then absent.
static inline bool is_workload_memory(uint64_t address, uint64_t size)
{
	return address <= stub_area() - size;
}

static inline int64_t give_if_asked(uint64_t to, const void *from, uint64_t size)
{
	return to && stub_copy((void *)to, from, size) < 0 ? -EFAULT : 0;
}

#pragma GCC visibility push(hidden)

// False if the call must be made for real.
bool take_note(struct answers *answers, struct answer_note note);
// The result of the posted call, if the same question was lately answered.
int64_t recall_lookup(struct mailbox *mailbox, uint64_t question);
// The same, if it is about a descriptor that was lent.
int64_t answer_about_file(struct mailbox *mailbox);

#pragma GCC visibility pop

static inline bool take_plain_note(struct answers *answers, uint64_t number, uint64_t value)
{
	return take_note(answers, (struct answer_note){.number = number, .value = value});
}
