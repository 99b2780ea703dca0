// Sending signals, and the masks that hold them back. Nothing here sleeps, so alarms and watches may send.
// Sending checks no permission, and does nothing to a target that has exited.
#pragma once

#include <signal.h>

#include "base/list.h"
#include "sentry/mm/user.h"
#include "sentry/task/wait.h"

struct credentials;
struct process;
struct process_group;
struct task;

#define SIGNAL_LAST 64
#define SIGNAL_FIRST_REALTIME 32

// The kernel's sigset_t.
typedef uint64_t signal_set;
#define SIGNAL_BIT(signal) ((signal_set)1 << ((signal)-1))
#define SIGNALS_UNBLOCKABLE (SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGSTOP))

static inline bool signal_is_valid(long signal)
{
	return signal >= 1 && signal <= SIGNAL_LAST;
}

// The kernel's struct sigaction.
struct signal_action {
	uint64_t handler, flags, restorer;
	signal_set mask;
};

// The kernel's stack_t.
struct signal_stack {
	uint64_t base;
	uint32_t flags, padding;
	uint64_t size;
};

struct signal_queue {
	signal_set pending;
	struct list entries;
};

struct task_signals {
	signal_set blocked;
	signal_set saved_mask; // comes back when the current call ends, if `restore_mask`
	signal_set awaited;    // by sigtimedwait
	bool restore_mask;
	bool alerted; // it is the thread chosen to take a signal, or it must stop
	struct signal_queue queue;
	struct signal_stack stack;
	uint64_t fault_address, trap_number, error_code; // of the last fault
};

struct process_signals {
	struct signal_handlers *handlers;
	struct signal_queue queue;
	unsigned broadcasts; // counts the signals that it got as one of many processes
};

// ---- Sending

// From the kernel itself (SI_KERNEL), and from `sender` with a code such as SI_USER.
siginfo_t signal_from_kernel(int signal);
siginfo_t signal_from_task(const struct task *sender, int signal, int code);

// 0, or -EAGAIN if a real-time signal finds the queue full.
int signal_send_task(struct task *task, const siginfo_t *info);
int signal_send_process(struct process *process, const siginfo_t *info);
void signal_send_group(struct process_group *group, const siginfo_t *info);
// The same to a process that is one of many: a child that it is forking would have been one of them.
void signal_send_broadcast(struct process *process, const siginfo_t *info);
// To the caller, for what its own call did: SIGPIPE, SIGXFSZ.
void signal_raise(struct task *task, int signal);
// Ends every thread as if the signal had been fatal, whatever its handler.
void process_kill(struct process *process, int signal);
// Linux's rule for kill, by user ids and CAP_KILL; also for a file's owner and SIGIO.
bool signal_permitted(const struct credentials *sender, const struct task *target);

// A signal whose storage the sender owns, so that sending it cannot fail: a timer's. Zero it, then fill in
// `info` and `taken`.
struct queued_signal {
	struct list_node link;
	struct signal_queue *queue;
	siginfo_t info;
	// Called as it leaves its queue. `delivered` is the copy that the workload will see, where an overrun
	// count can still go, or NULL if the signal was thrown away. May send it again. Must not sleep.
	void (*taken)(struct queued_signal *signal, siginfo_t *delivered);
};

enum signal_outcome {
	SIGNAL_QUEUED,
	SIGNAL_ALREADY_QUEUED,
	SIGNAL_DROPPED, // it is ignored, or the target has exited
};

// To `thread`, or to the whole process if that is NULL.
enum signal_outcome signal_send_queued(struct process *process, struct task *thread,
				       struct queued_signal *signal);
// Takes it off its queue, if it is on one, without calling `taken`.
void signal_cancel_queued(struct queued_signal *signal);

// ---- Asking

// Whether the task should leave its call: it has a signal to take, or must stop or end.
bool signal_pending(const struct task *task);
// Whether it must end: for waits that nothing else may interrupt.
bool task_is_killed(const struct task *task);
// For a terminal's SIGTTIN and SIGTTOU.
bool signal_is_blocked_or_ignored(const struct task *task, int signal);
// The signals set to SIG_IGN, and those with a handler.
signal_set signals_ignored(const struct process *process);
signal_set signals_caught(const struct process *process);

// ---- Masks

void signal_set_mask(struct task *task, signal_set mask);
// Reads a mask argument: -EINVAL if `size` is not that of a set, or -EFAULT.
MUST_CHECK int signal_set_from_user(struct task *task, signal_set *set, struct uaddr from, size_t size);
// For ppoll, pselect and epoll_pwait: blocks the set at `mask`, unless that is null, until the call ends. The
// old mask comes back by itself: at once, or after the handler if the call gives -EINTR or a restart code.
MUST_CHECK int signal_mask_during_call(struct task *task, struct uaddr mask, size_t size);
