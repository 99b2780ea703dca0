#include "sentry/shortcut/answers.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>

#include "sentry/mm/memory.h"
#include "sentry/mm/mm.h"
#include "sentry/shortcut/lending.h"
#include "sentry/task/signal_action.h"
#include "sentry/task/signal_routing.h"
#include "sentry/task/task.h"
#include "sentry/vfs/fd_table.h"
#include "sentry/vfs/fs_context.h"
#include "sentry/vfs/mount.h"

#define LONGEST_TERM SECOND

_Static_assert(sizeof(struct signal_action) == sizeof(struct answered_action) &&
		       (int)SIGNAL_LAST == (int)ANSWERED_SIGNALS,
	       "the stub's actions are ours");

static bool forbidden;
static struct list borrowers;

void answers_forbid(void)
{
	forbidden = true;
}

struct answers *answers_for(const struct task *task)
{
	const struct process *process = task->process;
	bool alone = task == process->leader && process->live_threads == 1 &&
		     process->signals.handlers->ref.count == 1 && !fd_table_is_shared(task->files);
	return alone && !forbidden && !task->tracee && !task->filter ? context_answers(task->context) : NULL;
}

void answers_note_name(struct task *task, nanos holds_until, bool is_settled)
{
	task->answers.has_left_settled |= !is_settled;
	task->answers.has_walked = true;
	task->answers.names_hold_until = min_i64(task->answers.names_hold_until, holds_until);
}

// In ticks: until when the names of the present call hold, or 0.
static uint64_t end_of_term(const struct task_answers *own)
{
	nanos now = own->has_walked ? clock_now() : NEVER;
	return own->names_hold_until <= now
		       ? 0
		       : platform_ticks_after(min_i64(own->names_hold_until - now, LONGEST_TERM));
}

// 0 for a task that has no part in the bulletin.
static uint64_t audience_of(const struct task *task)
{
	struct path root = mounts_root();
	bool has_common_root = task->fs->ref.count == 1 && path_equals(&task->fs->root, &root);
	return has_common_root && task->process->dumpable ? task->credentials->kin : 0;
}

// `announcement` comes with its result and the end of its term.
static void announce(struct task *task, const struct answers *answers, struct announcement announcement)
{
	if (task->answers.has_left_settled || !announcement.until)
		return;
	announcement.question = *(const volatile uint64_t *)&answers->question;
	announcement.audience = audience_of(task);
	announcement.settled_epoch = task->answers.epochs.settled;
	if (announcement.question && announcement.audience)
		platform_announce(&announcement);
}

void answers_note_status(struct task *task, const struct path *path, const struct stat *status)
{
	// The status is as recent as its name, unless that never expires.
	bool expires = path->dentry->parent && path->dentry->known_at != NEVER;
	bool is_settled = path_inode(path)->filesystem->is_settled && (path->mount->flags & MOUNT_READ_ONLY);
	const struct answers *answers = expires && is_settled ? answers_for(task) : NULL;
	if (answers)
		announce(task, answers,
			 (struct announcement){.until = end_of_term(&task->answers), .status = status});
}

static void offer_failure(struct task *task, struct answers *answers, long result)
{
	bool may_recur = result == -ENOENT || result == -ENOTDIR || result == -EINVAL;
	uint64_t until = may_recur ? end_of_term(&task->answers) : 0;
	answers->failure_term = (struct answer_term){task->answers.epochs.any, until};
	announce(task, answers, (struct announcement){.until = until, .error = (int)result});
}

static uint32_t offer_signals(struct task *task, struct answers *answers)
{
	if (signals_waiting(task))
		return 0;
	LEND(answers->blocked, task->signals.blocked);
	if (!task->answers.stub_has_actions) {
		memcpy(answers->actions, task->process->signals.handlers->actions, sizeof answers->actions);
		answers->known_action_flags = KNOWN_ACTION_FLAGS;
	}
	task->answers.stub_has_actions = true;
	return OFFER_SIGNALS;
}

static uint32_t offer_break(struct task *task, struct answers *answers)
{
	if (task->mm->ref.count > 1)
		return 0;
	LEND(answers->heap_end, task->mm->image.heap_end);
	struct address_range room = memory_break_room(task);
	if (!room.end)
		return OFFER_BREAK;
	task->answers.heap_floor = room.start;
	LEND(answers->heap_floor, room.start);
	LEND(answers->heap_limit, room.end);
	return OFFER_BREAK | OFFER_BREAK_ROOM;
}

static void offer_identity(const struct task *task, struct answers *answers)
{
	const struct rlimit *stack = &task->process->limits[RLIMIT_STACK];
	LEND(answers->pid, task->process->pid);
	LEND(answers->tid, task->tid);
	LEND(answers->uid, task->credentials->uid);
	LEND(answers->euid, task->credentials->euid);
	LEND(answers->gid, task->credentials->gid);
	LEND(answers->egid, task->credentials->egid);
	LEND(answers->audience, audience_of(task));
	LEND(answers->stack_limits[0], stack->rlim_cur);
	LEND(answers->stack_limits[1], stack->rlim_max);
}

void answers_lend(struct task *task, long result)
{
	struct task_answers *own = &task->answers;
	struct answers *answers = answers_for(task);
	if (!answers) {
		own->stub_has_actions = own->had_status = false;
		return;
	}
	own->offers = files_offer(task, answers) | offer_signals(task, answers) | offer_break(task, answers);
	answers->offers = own->offers;
	offer_identity(task, answers);
	offer_failure(task, answers, result);
	atomic_store_explicit(&answers->state, ANSWERS_OPEN, memory_order_release);
	list_append(&borrowers, &own->lent);
}

// A note that no honest stub would have left is dropped.
static void follow_note(struct task *task, const struct answer_note *note)
{
	struct task_answers *own = &task->answers;
	if (note->number == SYS_rt_sigprocmask) {
		signal_set_mask(task, note->value);
	} else if (note->number == SYS_rt_sigaction && signal_is_valid((int)note->value)) {
		struct signal_action action;
		memcpy(&action, &note->action, sizeof action);
		bool had_actions = own->stub_has_actions;
		own->stub_has_actions =
			!signal_set_action(task->process, (int)note->value, action) && had_actions;
	} else if (note->number == SYS_brk && (own->offers & OFFER_BREAK_ROOM) &&
		   note->value >= own->heap_floor) {
		memory_follow_break(task->mm, note->value);
	} else if (note->number == SYS_set_tid_address) {
		task->clear_child_tid = uaddr_of(note->value);
	} else if (note->number == SYS_set_robust_list) {
		task->futex.robust_list = uaddr_of(note->value);
	} else {
		files_follow_note(task, note);
	}
}

static void recall(struct task *task)
{
	if (!list_is_linked(&task->answers.lent))
		return;
	list_remove(&task->answers.lent);
	struct answers *answers = context_answers(task->context);
	size_t count = min_size(atomic_exchange(&answers->state, 0) & ~ANSWERS_OPEN, MAX_ANSWER_NOTES);
	for (size_t i = 0; i < count; i++) {
		struct answer_note note = *(const volatile struct answer_note *)&answers->notes[i];
		follow_note(task, &note);
	}
	task->answers.had_status = task->answers.offers & answers->offers & OFFER_STATUS;
}

void answers_recall(const struct process *process)
{
	recall(process->leader);
}

void answers_recall_all(void)
{
	while (!list_is_empty(&borrowers))
		recall(list_first(&borrowers, struct task, answers.lent));
}

void answers_recall_actions(const struct process *process)
{
	recall(process->leader);
	process->leader->answers.stub_has_actions = false;
}

void answers_take_back(struct task *task)
{
	struct task_answers *own = &task->answers;
	recall(task);
	while (own->closed_count)
		file_put(own->closed[--own->closed_count]);
	own->offers = 0;
	own->epochs = platform_epochs();
	own->names_hold_until = NEVER;
	own->has_walked = own->has_left_settled = false;
}
