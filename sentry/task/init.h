// Booting. Init is process 1: it runs no program, ignores every signal, and reaps orphans. Commands are its
// children, each the leader of a process group in its session. In a container, init is out of sight, as the
// process outside a pid namespace is: the first command is process 1, and adopts the orphans. Call these from
// a fiber that is not a task's.
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include "sentry/task/signal.h"

// Answers one syscall with its result or a negative errno.
typedef long syscall_dispatcher(struct task *task, uint64_t number, const uint64_t args[6]);

struct init_options {
	syscall_dispatcher *dispatch;
	uid_t uid;
	gid_t gid;
	const char *hostname;
	bool is_container;
	size_t task_limit;           // 0 for the default
	uint64_t open_file_limit;    // the most that RLIMIT_NOFILE may be; 0 for the default
	uint64_t memory_bytes;       // what the machine is said to have
	unsigned cpu_count;          // the same; they are numbered from 0
	const struct rlimit *limits; // RLIM_NLIMITS of the caller's to inherit, or NULL for Linux's defaults
};

MUST_CHECK int init_start(const struct init_options *options);

struct command {
	// Runs as the new task, which has no memory, descriptors or folders yet. It sets task->fs and
	// task->files, which the task then owns, and executes the program: 0 or a negative errno.
	int (*start)(struct task *task, void *argument);
	void *argument;
	signal_set ignored; // what the caller ignores, as under nohup
	// Whether someone will continue it after a Ctrl-Z. If not, its group counts as orphaned.
	bool can_suspend;
	bool leads_session; // so that it can have a terminal apart from other commands
	// Optional: while this is true, the loaded program does not run. Wake its task after clearing it.
	const bool *is_held;
};

// Sleeps until `start` has returned, and gives its error, or a reference to the running process. Signal that
// with signal_send_process, and its group through process->group.
MUST_CHECK int init_spawn(const struct command *command, struct process **out);
// Sleeps until the command ends or, if it can suspend, stops. Gives the status as wait does.
int init_wait(struct process *command);

// A container's process 1 until it has ended; else NULL.
struct process *init_of_container(void);
