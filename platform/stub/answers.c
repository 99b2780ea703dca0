// Calls that the stub answers by itself, from what the Sentry left in the mailbox. Whatever is unusual about
// a call, a bad argument included, leaves it to the Sentry.
#include <errno.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/checked.h"
#include "platform/stub/answering.h"
#include "platform/x86_64.h"

#define UNBLOCKABLE (1ULL << (SIGKILL - 1) | 1ULL << (SIGSTOP - 1))
#define ROBUST_LIST_HEAD_SIZE 24

bool take_note(struct answers *answers, struct answer_note note)
{
	uint32_t state = atomic_load(&answers->state), count = state - ANSWERS_OPEN;
	if (count >= MAX_ANSWER_NOTES)
		return false;
	answers->notes[count] = note;
	return atomic_compare_exchange_strong(&answers->state, &state, state + 1);
}

// Whether the stub may answer this call of the two, and has its input.
static bool take_signal_input(const struct answers *answers, const uint64_t *args, void *input, uint64_t size)
{
	return is_open(answers, OFFER_SIGNALS) && args[3] == sizeof answers->blocked &&
	       is_workload_memory(args[1], size) && is_workload_memory(args[2], size) &&
	       (!args[1] || stub_copy(input, (const void *)args[1], size) >= 0);
}

static int64_t change_mask(struct answers *answers, const uint64_t *args)
{
	uint64_t old = answers->blocked, set = 0;
	if (args[0] > SIG_SETMASK || !take_signal_input(answers, args, &set, sizeof set))
		return UNANSWERED;
	if (args[1]) {
		uint64_t mask = args[0] == SIG_BLOCK ? old | set : args[0] == SIG_UNBLOCK ? old & ~set : set;
		if (mask != old && !take_plain_note(answers, SYS_rt_sigprocmask, mask))
			return UNANSWERED;
		answers->blocked = mask & ~UNBLOCKABLE;
	}
	return give_if_asked(args[2], &old, sizeof old);
}

static int64_t change_action(struct answers *answers, const uint64_t *args)
{
	uint64_t index = args[0] - 1;
	struct answered_action wanted = {0};
	if (index >= ANSWERED_SIGNALS || (UNBLOCKABLE >> index & 1) ||
	    !take_signal_input(answers, args, &wanted, sizeof wanted))
		return UNANSWERED;
	struct answered_action old = answers->actions[index];
	if (args[1]) {
		if (!take_note(answers, (struct answer_note){SYS_rt_sigaction, args[0], .action = wanted}))
			return UNANSWERED;
		wanted.flags &= answers->known_action_flags;
		wanted.mask &= ~UNBLOCKABLE;
		answers->actions[index] = wanted;
	}
	return give_if_asked(args[2], &old, sizeof old);
}

// The pages above the break hold what the heap left there.
static int64_t move_break(struct answers *answers, uint64_t wanted)
{
	if (!wanted && is_open(answers, OFFER_BREAK))
		return (int64_t)answers->heap_end;
	if (!is_open(answers, OFFER_BREAK_ROOM) || wanted < answers->heap_floor ||
	    wanted > answers->heap_limit)
		return UNANSWERED;
	uint64_t old_end = align_up(answers->heap_end, GUEST_PAGE_SIZE),
		 new_end = align_up(wanted, GUEST_PAGE_SIZE);
	if ((new_end > old_end && stub_clear((void *)old_end, new_end - old_end) < 0) ||
	    !take_plain_note(answers, SYS_brk, wanted))
		return UNANSWERED;
	answers->heap_end = wanted;
	return (int64_t)wanted;
}

static int64_t give_limits(const struct answers *answers, const uint64_t *args)
{
	bool is_plain = !(int32_t)args[0] && (uint32_t)args[1] == RLIMIT_STACK && !args[2];
	return is_plain && is_open(answers, 0) && is_workload_memory(args[3], sizeof answers->stack_limits)
		       ? give_if_asked(args[3], answers->stack_limits, sizeof answers->stack_limits)
		       : UNANSWERED;
}

static int64_t if_open(const struct answers *answers, const int64_t result)
{
	return is_open(answers, 0) ? result : UNANSWERED;
}

static int64_t if_noted(struct mailbox *mailbox, int64_t result)
{
	return take_plain_note(&mailbox->answers, mailbox->value, mailbox->args[0]) ? result : UNANSWERED;
}

static int64_t answer(struct mailbox *mailbox, uint64_t question)
{
	struct answers *answers = &mailbox->answers;
	const uint64_t *args = mailbox->args;
	if (question)
		return recall_lookup(mailbox, question);
	switch (mailbox->value) {
	case SYS_getpid:
		return if_open(answers, answers->pid);
	case SYS_gettid:
		return if_open(answers, answers->tid);
	case SYS_getuid:
		return if_open(answers, answers->uid);
	case SYS_geteuid:
		return if_open(answers, answers->euid);
	case SYS_getgid:
		return if_open(answers, answers->gid);
	case SYS_getegid:
		return if_open(answers, answers->egid);
	case SYS_brk:
		return move_break(answers, args[0]);
	case SYS_set_tid_address:
		return if_noted(mailbox, answers->tid);
	case SYS_set_robust_list:
		return args[1] == ROBUST_LIST_HEAD_SIZE ? if_noted(mailbox, 0) : UNANSWERED;
	case SYS_rt_sigprocmask:
		return change_mask(answers, args);
	case SYS_rt_sigaction:
		return change_action(answers, args);
	case SYS_prlimit64:
		return give_limits(answers, args);
	case SYS_rseq:
		return if_open(answers, -ENOSYS);
	case SYS_arch_prctl:
		return is_open(answers, 0) && stub_arch_prctl(args) ? 0 : UNANSWERED;
	default:
		return answer_about_file(mailbox);
	}
}

bool answer_here(struct mailbox *mailbox, uint64_t question)
{
	int64_t result = answer(mailbox, question);
	if (result == UNANSWERED)
		return false;
	mailbox->value = (uint64_t)result;
	mailbox->message = COMMAND_RETURN;
	return true;
}
