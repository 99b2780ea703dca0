// What the two files share that answer calls in the stub.
#pragma once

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

// The result of the posted call, if the same question was lately answered.
__attribute__((visibility("hidden"))) int64_t recall_lookup(struct mailbox *mailbox, uint64_t question);
