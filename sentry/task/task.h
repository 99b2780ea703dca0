// Tasks (threads) and processes (thread groups). Each task is a fiber driving one context. Other modules hang
// their state on the pointers here and read the plain fields; only sentry/task changes those. Lookups give
// borrowed pointers: take a reference to keep one across a sleep.
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include "base/hash.h"
#include "base/ref.h"
#include "platform/platform.h"
#include "sentry/futex/task.h"
#include "sentry/ipc/task.h"
#include "sentry/mm/late.h"
#include "sentry/mm/user.h"
#include "sentry/shortcut/answers.h"
#include "sentry/task/credentials.h"
#include "sentry/task/signal.h"
#include "sentry/task/wait.h"

#define TASK_NAME_SIZE 16
// Ids are below this.
#define PID_LIMIT 4194304

enum task_state {
	TASK_RUNNING,
	TASK_SLEEPING,
	TASK_STOPPED,
	TASK_TRACED,
	TASK_ZOMBIE,
};

// How a call that returned -ERESTART_RESTARTBLOCK goes on. All but `resume` is the call's to use.
struct restart_block {
	long (*resume)(struct task *task);
	nanos deadline;
	uint64_t values[6];
};

// What the workload asked of the scheduler. It is kept and reported; the host does the scheduling.
struct scheduling {
	int policy, priority, nice, io_priority;
	bool reset_on_fork;
	nanos timer_slack, default_timer_slack;
	uint64_t affinity[16];
};

struct traffic {
	uint64_t calls, bytes;
};

struct accounting {
	struct usage usage;
	uint64_t sleeps;
	struct traffic read, written; // through descriptors
};

struct task {
	struct ref ref;
	pid_t tid;
	struct process *process;
	enum task_state state;
	bool exiting;
	char name[TASK_NAME_SIZE];
	nanos start_time;                // on CLOCK_BOOTTIME
	struct credentials *credentials; // never NULL

	// NULL in init, in a command before its first exec, and once the task has exited.
	struct context *context;
	struct mm *mm;
	struct fd_table *files;
	struct fs_context *fs;

	struct futex_task futex;
	struct ipc_task ipc;
	struct restart_block restart;
	struct scheduling scheduling;
	struct task_signals signals;
	struct task_answers answers;
	struct late_change late;
	unsigned personality;
	bool no_new_privileges;

	// Private to sentry/task.
	struct fiber *fiber;
	struct hash_node by_id;
	struct list_node thread_link;
	struct accounting past; // of the contexts it no longer has, and all its sleeps
	struct usage measured;  // of its context
	bool idle_since_measured;
	struct uaddr clear_child_tid;
	struct task *vfork_parent, *vfork_child;
	int parent_death_signal;
	int exit_status;
	uint64_t runs;          // how often it has entered the workload
	bool joined_stop;       // it is counted among its process's stopped threads
	bool leaving;           // it has called exit
	bool in_workload;       // inside context_run
	bool registers_set;     // the current call has set every register, so it has no result
	int64_t syscall_number; // -1 outside a call
	long last_result;       // of the call that it is returning from, or 0
	struct tracee *tracee;
	struct syscall_filter *filter;
};

struct process {
	struct ref ref;
	pid_t pid;
	struct task *leader; // never NULL; may have exited before the other threads
	struct list threads; // by thread_link: the leader until it is reaped, the others until they exit
	size_t live_threads;
	struct process *parent;      // NULL for init, and once reaped
	struct list children;        // by sibling_link
	struct process_group *group; // NULL once reaped
	struct rlimit limits[RLIM_NLIMITS];
	struct process_timers *timers;
	struct process_signals signals;
	int exit_signal;
	int exit_status; // as wait gives it
	int oom_score_adjustment;
	bool exiting; // every thread has been told to end
	bool zombie;  // every thread has ended
	bool reaped;
	bool stopped;
	bool has_executed; // since its fork
	bool dumpable;

	// Private to sentry/task.
	struct list_node link, sibling_link, group_link, report_link;
	struct list reports; // children with something for wait to report
	struct list tracees;
	pid_t parent_tid;      // the thread of the parent that it is a child of
	struct task *executor; // the thread that is ending the others for an exec
	struct wait_queue child_events, exit_events;
	struct accounting past; // of the threads that have exited
	struct accounting reaped_children;
	int stop_signal; // of the stop that is under way or in force
	int unreported;  // the wait status of a stop or a continue, or 0
	size_t stopped_threads;
	unsigned membarriers; // the commands it has registered for
	bool is_command;      // started by init_spawn
	bool can_suspend;
	bool is_subreaper;
	bool huge_pages_disabled;
};

// A reference keeps the struct, its process and its credentials, not the task alive. The puts take NULL and
// never sleep.
struct task *task_get(struct task *task);
void task_put(struct task *task);
struct process *process_get(struct process *process);
void process_put(struct process *process);

static inline void task_release(struct task **task)
{
	task_put(*task);
}
#define SCOPED_TASK __attribute__((cleanup(task_release)))

static inline void process_release(struct process **process)
{
	process_put(*process);
}
#define SCOPED_PROCESS __attribute__((cleanup(process_release)))

// NULL if there is none. Zombies are found until they are reaped.
struct task *task_find(pid_t tid);
struct process *process_find(pid_t pid);
// Walks the processes that are not reaped, oldest first, from NULL to NULL. Do not sleep between steps.
struct process *process_next(const struct process *after);
// A thread that is not exiting, the leader if it can be; NULL if there is none.
struct task *process_live_thread(const struct process *process);

struct task_statistics {
	size_t tasks, processes;
	uint64_t forks;
	pid_t last_pid;
	size_t task_limit;
};

const struct task_statistics *task_statistics(void);

static inline pid_t process_parent_pid(const struct process *process)
{
	return process->parent ? process->parent->pid : 0;
}

// The soft limit on one RLIMIT_* resource.
static inline uint64_t task_limit(const struct task *task, int resource)
{
	return task->process->limits[resource].rlim_cur;
}

// Cuts the name to fit.
void task_set_name(struct task *task, const char *name);
