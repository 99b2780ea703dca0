// The stub: a few pages of freestanding code in every address space of the workload. It is not trusted, since
// the workload can jump into it and write its stack; it only has to be right for workloads that do not.
#pragma once

#include <signal.h>

#include "platform/stub/mailbox.h"

#pragma GCC visibility push(hidden)

extern const struct stub_header stub_header;

static inline uint64_t stub_area(void)
{
	return (uint64_t)&stub_header;
}

static inline struct doorbells *stub_doorbells(void)
{
	return (struct doorbells *)(stub_area() + STUB_DOORBELLS_OFFSET);
}

// ---- entry_x86_64.S
int64_t stub_host_call(const struct host_call *call);
_Noreturn void stub_resume(const ucontext_t *registers);
_Noreturn void stub_call_on_stack(void (*function)(struct mailbox *), struct mailbox *top);
// These touch the workload's memory, and give a negative result if that faults.
int64_t stub_copy(void *to, const void *from, uint64_t size);
int64_t stub_clear(void *start, uint64_t size);
int64_t stub_copy_string(void *to, const void *from, uint64_t capacity); // the size with the NUL
int64_t stub_swap_word(uint64_t address, uint32_t expected, uint32_t desired);
extern const char stub_guarded_begin[], stub_guarded_end[], stub_guarded_failure[];
extern const char stub_shortcut_exit[], stub_shortcut_end[];

// ---- handover.c
// Wakes this CPU's worker and has it look at the slot.
void ring_nearby(uint32_t slot);
// Gives the Sentry the turn and waits to get it back. `nearby` keeps the work on this CPU.
void hand_over(struct mailbox *mailbox, enum mailbox_message event, bool nearby);

// ---- windows.c
// Copies the small buffers that the posted syscall names into the mailbox.
void fill_windows(struct mailbox *mailbox);
void apply_writes(struct mailbox *mailbox);
// True for calls that are likely to end in orders, which are cheap only on one CPU.
bool syscall_needs_gate(uint64_t number);

// ---- lookups.c
// What identifies the posted call, if it only looks up a path; else 0. Its windows must be filled.
uint64_t question_of(const struct mailbox *mailbox);
// Every call must be noted before it is answered or handed over.
void note_question(struct mailbox *mailbox, uint64_t question);
void remember_failure(struct answers *answers, uint64_t question, int64_t result);

// ---- answers.c
// If it can, answers the posted call as COMMAND_RETURN would.
bool answer_here(struct mailbox *mailbox, uint64_t question);

// ---- sites.c
// True once for each site.
bool site_turns_hot(struct mailbox *mailbox, uint64_t site);

// ---- stub_x86_64.c
// False if the call is left to the Sentry.
bool stub_arch_prctl(const uint64_t *args);
// Called from entry_x86_64.S.
void stub_on_signal(int signal, siginfo_t *info, ucontext_t *frame);
void stub_on_shortcut(struct mailbox *mailbox);
_Noreturn void stub_on_clone(struct mailbox *mailbox, uint64_t birth);

#pragma GCC visibility pop
