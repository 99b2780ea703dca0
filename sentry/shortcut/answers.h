// What a task's stub may answer by itself (platform/answers.h). Only a process that shares nothing with
// another thread, and that nobody traces or filters, is lent answers. While it runs, its signal mask and
// actions, its break and some descriptors may be ahead of the Sentry's, so whoever looks at those recalls the
// answers first.
//
// What one process learns of a settled path, one within the host's programs and libraries, goes on the
// bulletin (platform/bulletin.h). Its stub says what the question was, so the audience is only those
// processes that it could have traced anyway.
#pragma once

#include "base/clock.h"
#include "base/list.h"
#include "base/macros.h"
#include "platform/answers.h"
#include "platform/platform.h"

struct file;
struct path;
struct process;
struct stat;
struct task;

struct task_answers {
	struct list_node lent;
	bool stub_has_actions;
	bool had_status; // when it stopped
	uint32_t offers;
	uint64_t heap_floor;
	struct epochs epochs;   // when its present call began
	nanos names_hold_until; // those that its present call has walked; NEVER if none expires
	bool has_walked, has_left_settled;

	int fd; // the file that it opened last
	uint32_t content_size;
	unsigned unread_files; // in a row, of which the start was lent
	bool reads_much;       // at once, of the files that it opens
	uint64_t folder_fds;
	uint32_t fd_limit;
	// By notes; owned until the task itself can let go of them.
	struct file *closed[MAX_ANSWER_NOTES];
	size_t closed_count;
};

// From now on every call reaches the Sentry.
void answers_forbid(void);

// Before the workload runs. `result` is that of the call which it returns from, or 0.
void answers_lend(struct task *task, long result);
// After it has stopped. Sleeps.
void answers_take_back(struct task *task);
// Brings the process up to date with its stub, which then answers nothing until its next stop.
void answers_recall(const struct process *process);
// Before a file is first watched or a folder locked, so that no close is told late.
void answers_recall_all(void);
// Its signal actions may be about to change.
void answers_recall_actions(const struct process *process);

// The task's present call relies on a name that is believed until then.
void answers_note_name(struct task *task, nanos holds_until, bool is_settled);
// The call has looked up this path, and gives this status. With NULL, it has found the path accessible.
void answers_note_status(struct task *task, const struct path *path, const struct stat *status);

// Whether the answers about a file that was just opened are worth having.
bool answers_want_file(const struct task *task, const struct file *file);
// `status` was true at the start of the present call, or later. Sleeps.
void answers_offer_file(struct task *task, int fd, struct file *file, const struct stat *status);
// The present call asks to read this much. That leaves a file's status as it was, but for the time of access.
void answers_note_read(struct task *task, int fd, uint64_t size);
// The present call has read or listed all that was left of it.
void answers_note_end(struct task *task, int fd);
