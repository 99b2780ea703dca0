#include "sentry/task/signal_action.h"

#include <errno.h>

#include "base/alloc.h"
#include "sentry/task/signal_routing.h"
#include "sentry/task/task.h"

#define IGNORED_BY_DEFAULT \
	(SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGWINCH))
#define CORE_SIGNALS \
	(SIGNAL_BIT(SIGQUIT) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGABRT) | \
	 SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGXCPU) | \
	 SIGNAL_BIT(SIGXFSZ) | SIGNAL_BIT(SIGSYS))

// The kernel's MINSIGSTKSZ; libc's is a call.
#define MINIMUM_STACK_SIZE 2048

static struct process *shielded;

struct signal_handlers *signal_handlers_create(signal_set ignored)
{
	struct signal_handlers *handlers = mem_alloc(sizeof *handlers);
	if (!handlers)
		return NULL;
	handlers->ref = REF_ONE;
	for (int signal = 1; signal <= SIGNAL_LAST; signal++) {
		if (ignored & ~SIGNALS_UNBLOCKABLE & SIGNAL_BIT(signal))
			handlers->actions[signal - 1].handler = HANDLER_IGNORE;
	}
	return handlers;
}

struct signal_handlers *signal_handlers_copy(const struct signal_handlers *handlers)
{
	struct signal_handlers *copy = mem_copy(handlers, sizeof *handlers);
	if (copy)
		copy->ref = REF_ONE;
	return copy;
}

struct signal_handlers *signal_handlers_get(struct signal_handlers *handlers)
{
	ref_get(&handlers->ref);
	return handlers;
}

void signal_handlers_put(struct signal_handlers *handlers)
{
	if (handlers && ref_put(&handlers->ref))
		mem_free(handlers);
}

void signal_handlers_reset(struct signal_handlers *handlers)
{
	for (struct signal_action *action = handlers->actions; action < handlers->actions + SIGNAL_LAST;
	     action++) {
		bool ignored = action->handler == HANDLER_IGNORE;
		*action = (struct signal_action){.handler = ignored ? HANDLER_IGNORE : HANDLER_DEFAULT};
	}
}

struct signal_action *signal_action_of(const struct process *process, int signal)
{
	answers_recall_actions(process);
	return &process->signals.handlers->actions[signal - 1];
}

void signal_shield(struct process *process)
{
	shielded = process_get(process);
}

bool signal_is_shielded(const struct process *process)
{
	return process == shielded;
}

void signal_unshield(const struct process *process)
{
	if (process == shielded)
		process_put(TAKE(shielded));
}

static enum disposition usual_disposition(const struct process *process, int signal)
{
	uint64_t handler = signal_action_of(process, signal)->handler;
	if (handler != HANDLER_DEFAULT)
		return handler == HANDLER_IGNORE ? DISPOSITION_IGNORE : DISPOSITION_HANDLE;
	if (SIGNAL_BIT(signal) & IGNORED_BY_DEFAULT)
		return DISPOSITION_IGNORE;
	if (SIGNAL_BIT(signal) & STOP_SIGNALS)
		return DISPOSITION_STOP;
	return SIGNAL_BIT(signal) & CORE_SIGNALS ? DISPOSITION_DUMP_CORE : DISPOSITION_TERMINATE;
}

enum disposition signal_disposition(const struct process *process, int signal)
{
	enum disposition usual = usual_disposition(process, signal);
	bool is_warded_off = process == shielded && !(SIGNAL_BIT(signal) & SIGNALS_UNBLOCKABLE);
	return is_warded_off && usual != DISPOSITION_HANDLE ? DISPOSITION_IGNORE : usual;
}

int signal_set_action(struct process *process, int signal, struct signal_action action)
{
	if (SIGNAL_BIT(signal) & SIGNALS_UNBLOCKABLE)
		return -EINVAL;
	action.flags &= KNOWN_ACTION_FLAGS;
	action.mask &= ~SIGNALS_UNBLOCKABLE;
	*signal_action_of(process, signal) = action;
	if (usual_disposition(process, signal) == DISPOSITION_IGNORE)
		signal_discard(process, SIGNAL_BIT(signal));
	return 0;
}

bool signal_is_blocked_or_ignored(const struct task *task, int signal)
{
	return task->signals.blocked & SIGNAL_BIT(signal) ||
	       signal_action_of(task->process, signal)->handler == HANDLER_IGNORE;
}

static signal_set signals_with_handler(const struct process *process, uint64_t handler)
{
	signal_set set = 0;
	for (int signal = 1; signal <= SIGNAL_LAST; signal++) {
		if (signal_action_of(process, signal)->handler == handler)
			set |= SIGNAL_BIT(signal);
	}
	return set;
}

signal_set signals_ignored(const struct process *process)
{
	return signals_with_handler(process, HANDLER_IGNORE);
}

signal_set signals_caught(const struct process *process)
{
	return ~(signals_ignored(process) | signals_with_handler(process, HANDLER_DEFAULT));
}

bool signal_stack_in_use(const struct signal_stack *stack, uint64_t pointer)
{
	return !(stack->flags & STACK_AUTODISARM) && signal_stack_holds(stack, pointer);
}

struct signal_stack signal_stack_describe(const struct signal_stack *stack, uint64_t pointer)
{
	struct signal_stack described = *stack;
	described.flags &= STACK_AUTODISARM;
	if (!stack->size)
		described.flags |= SS_DISABLE;
	else if (signal_stack_in_use(stack, pointer))
		described.flags |= SS_ONSTACK;
	return described;
}

int signal_stack_set(struct signal_stack *stack, struct signal_stack wanted, uint64_t pointer)
{
	if (signal_stack_in_use(stack, pointer))
		return -EPERM;
	uint32_t mode = wanted.flags & ~STACK_AUTODISARM;
	if (mode != 0 && mode != SS_ONSTACK && mode != SS_DISABLE)
		return -EINVAL;
	if (mode == SS_DISABLE)
		wanted.base = wanted.size = 0;
	else if (wanted.size < MINIMUM_STACK_SIZE)
		return -ENOMEM;
	wanted.padding = 0;
	*stack = wanted;
	return 0;
}
