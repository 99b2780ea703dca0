// The CPU time and memory that tasks have used. Measuring asks the host, so these sleep: call them from a
// fiber, holding a reference. Without `detail` only the times are filled in, which is cheaper.
#pragma once

#include "sentry/task/task.h"

struct accounting task_usage(struct task *task, bool detail);
// Of all its threads, past and present. Its waited-for children are in process->reaped_children.
struct accounting process_usage(struct process *process, bool detail);

// Only what is on record, which for a zombie is everything. Does not sleep.
struct accounting process_usage_recorded(const struct process *process);
// Puts on record what the task's context has used. Before the next sleep, the caller must replace that
// context or mark the task as exiting.
void task_record_usage(struct task *task, bool detail);

// In the hundredths of a second that times(2) and SIGCHLD count in.
static inline long clock_ticks(nanos time)
{
	return time / (SECOND / 100);
}

// Counts a read or a write that came to `result`.
void task_count_transfer(struct task *task, bool is_write, long result);

static inline nanos accounting_cpu_time(struct accounting accounting)
{
	return accounting.usage.user + accounting.usage.system;
}

// Sums the counts, and keeps the larger of each size. Does not sleep.
void accounting_add(struct accounting *total, const struct accounting *part);
struct rusage accounting_to_rusage(const struct accounting *accounting);
