// Calls that only look at a path, answered from the thread's own recent failures or from the bulletin.
#include <fcntl.h>
#include <sys/syscall.h>

#include "platform/stub/answering.h"

// For each call that only looks: which argument is its path, and which others are numbers that bear on it.
struct looking_call {
	uint8_t path; // 1 + its index
	uint8_t numbers;
};

// clang-format off
static const struct looking_call looking_calls[] = {
	[SYS_stat] = {1, 0},
	[SYS_lstat] = {1, 0},
	[SYS_statfs] = {1, 0},
	[SYS_access] = {1, 1 << 1},
	[SYS_open] = {1, 1 << 1},
	[SYS_readlink] = {1, 1 << 2},
	[SYS_openat] = {2, 1 << 2},
	[SYS_faccessat] = {2, 1 << 2},
	[SYS_faccessat2] = {2, 1 << 2 | 1 << 3},
	[SYS_readlinkat] = {2, 1 << 3},
	[SYS_newfstatat] = {2, 1 << 3},
	[SYS_statx] = {2, 1 << 2 | 1 << 3},
};
// clang-format on

static uint64_t mix(uint64_t hash, uint64_t word)
{
	unsigned __int128 product = (unsigned __int128)(hash ^ word) * 0x9e3779b97f4a7c15;
	return ((uint64_t)product ^ (uint64_t)(product >> 64)) + hash;
}

// The path is the call's first window.
uint64_t question_of(const struct mailbox *mailbox)
{
	uint64_t number = mailbox->value, size = mailbox->windows[0].size;
	if (number >= sizeof looking_calls / sizeof looking_calls[0] || !looking_calls[number].path ||
	    size < 2)
		return 0;
	struct looking_call call = looking_calls[number];
	const uint8_t *path = mailbox->window_bytes;
	if (call.path == 2 && path[0] != '/' && (int32_t)mailbox->args[0] != AT_FDCWD)
		return 0;

	uint64_t hash = mix(number << 32, size << 48), at = 0;
	for (int i = 0; i < 6; i++)
		if (call.numbers >> i & 1)
			hash = mix(hash, (uint32_t)mailbox->args[i]);
	for (; at + sizeof hash <= size; at += sizeof hash)
		hash = mix(hash, *(const uint64_t *)(path + at));
	uint64_t tail = 0;
	for (; at < size; at++)
		tail = tail << 8 | path[at];
	return mix(mix(hash, tail), size);
}

void note_question(struct mailbox *mailbox, uint64_t question)
{
	mailbox->answers.question = question && mailbox->window_bytes[0] == '/' ? question : 0;
}

static int64_t read_bulletin(struct mailbox *mailbox)
{
	const struct bulletin *bulletin = stub_bulletin();
	const struct answers *answers = &mailbox->answers;
	const struct notice *notice = bulletin->rows[answers->question % BULLETIN_ROWS];
	for (int i = 1; i < NOTICES_IN_A_ROW && notice->question != answers->question; i++)
		notice++;
	uint32_t edition = notice->edition;
	int32_t result = notice->result;
	if (edition % 2 || notice->question != answers->question || notice->audience != answers->audience ||
	    notice->term.epoch != bulletin->settled_epoch || cpu_ticks() >= notice->term.until)
		return UNANSWERED;
	uint8_t status[ANSWERED_STATUS_SIZE];
	if (result >= 0 && result != NOTICE_OF_SUCCESS)
		stub_copy(status, bulletin->statuses[result], sizeof status);
	atomic_thread_fence(memory_order_acquire);
	if (notice->edition != edition)
		return UNANSWERED;
	if (result < 0 || result == NOTICE_OF_SUCCESS)
		return result < 0 ? result : 0;
	// The calls that give a status take its address after the path.
	uint64_t to = mailbox->args[looking_calls[mailbox->value].path];
	return is_workload_memory(to, sizeof status) && stub_copy((void *)to, status, sizeof status) >= 0
		       ? 0
		       : UNANSWERED;
}

static uint64_t own_question(const struct answers *answers, uint64_t question)
{
	return mix(question, (uint32_t)answers->tid);
}

int64_t recall_lookup(struct mailbox *mailbox, uint64_t question)
{
	const struct answers *answers = &mailbox->answers;
	if (!is_open(answers, 0))
		return UNANSWERED;
	question = own_question(answers, question);
	const struct remembered_failure *failure = &answers->failures[question % REMEMBERED_FAILURES];
	if (failure->question == question && holds(&failure->term))
		return failure->result;
	return answers->question && answers->audience ? read_bulletin(mailbox) : UNANSWERED;
}

void remember_failure(struct answers *answers, uint64_t question, int64_t result)
{
	question = own_question(answers, question);
	if (result < 0 && answers->failure_term.until && is_open(answers, 0))
		answers->failures[question % REMEMBERED_FAILURES] =
			(struct remembered_failure){question, answers->failure_term, result};
}
