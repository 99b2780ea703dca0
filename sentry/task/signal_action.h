// What a process does with each signal, and a thread's alternate stack.
#pragma once

#include "base/ref.h"
#include "sentry/task/signal.h"

#define ACTION_EXPOSE_TAG_BITS 0x800
// Others are dropped, which is how a program finds out what the kernel knows.
#define KNOWN_ACTION_FLAGS \
	(SA_NOCLDSTOP | SA_NOCLDWAIT | SA_SIGINFO | SA_ONSTACK | SA_RESTART | SA_NODEFER | SA_RESETHAND | \
	 ACTION_RESTORER | ACTION_EXPOSE_TAG_BITS)

#define HANDLER_DEFAULT 0
#define HANDLER_IGNORE 1

// The kernel's flags that libc does not name.
#define ACTION_RESTORER 0x04000000
#define STACK_AUTODISARM (1U << 31)

#define STOP_SIGNALS (SIGNAL_BIT(SIGSTOP) | SIGNAL_BIT(SIGTSTP) | SIGNAL_BIT(SIGTTIN) | SIGNAL_BIT(SIGTTOU))
#define FAULT_SIGNALS \
	(SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGTRAP) | \
	 SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGSYS))

// Shared by the processes that were cloned with CLONE_SIGHAND.
struct signal_handlers {
	struct ref ref;
	struct signal_action actions[SIGNAL_LAST];
};

enum disposition {
	DISPOSITION_HANDLE,
	DISPOSITION_IGNORE,
	DISPOSITION_STOP,
	DISPOSITION_TERMINATE,
	DISPOSITION_DUMP_CORE,
};

// All defaults but for the `ignored`, and a copy. NULL if there is no memory.
MUST_CHECK struct signal_handlers *signal_handlers_create(signal_set ignored);
MUST_CHECK struct signal_handlers *signal_handlers_copy(const struct signal_handlers *handlers);
struct signal_handlers *signal_handlers_get(struct signal_handlers *handlers);
// Takes NULL.
void signal_handlers_put(struct signal_handlers *handlers);
// As exec does: what is ignored stays so, and the rest goes back to its default.
void signal_handlers_reset(struct signal_handlers *handlers);

struct signal_action *signal_action_of(const struct process *process, int signal);
enum disposition signal_disposition(const struct process *process, int signal);
// Gives one process the standing of Linux's init: what it has no handler for is ignored, but for a SIGKILL or
// SIGSTOP from outside the sandbox, and its own faults.
void signal_shield(struct process *process);
bool signal_is_shielded(const struct process *process);
void signal_unshield(const struct process *process);
// -EINVAL for SIGKILL and SIGSTOP.
MUST_CHECK int signal_set_action(struct process *process, int signal, struct signal_action action);

// These take the thread's stack pointer.
bool signal_stack_in_use(const struct signal_stack *stack, uint64_t pointer);
// As sigaltstack reports it.
struct signal_stack signal_stack_describe(const struct signal_stack *stack, uint64_t pointer);
MUST_CHECK int signal_stack_set(struct signal_stack *stack, struct signal_stack wanted, uint64_t pointer);

static inline bool signal_stack_holds(const struct signal_stack *stack, uint64_t pointer)
{
	return pointer > stack->base && pointer - stack->base <= stack->size;
}

#define SIGNAL_STACK_NONE ((struct signal_stack){.flags = SS_DISABLE})
