// stat, statm, status and limits: what ps and top read.
#include <errno.h>
#include <inttypes.h>
#include <sched.h>

#include "sentry/fs/proc/subject.h"
#include "sentry/fs/proc/tables.h"
#include "sentry/fs/sys/cpu_set.h"
#include "sentry/fs/tty/tty.h"
#include "sentry/mm/mm.h"
#include "sentry/task/machine.h"
#include "sentry/task/session.h"
#include "sentry/task/syscall_filter.h"
#include "sentry/task/trace.h"
#include "sentry/task/usage.h"
#include "sentry/vfs/devices.h"
#include "sentry/vfs/fd_table.h"
#include "sentry/vfs/fs_context.h"

// Bits of the flags in stat.
#define FLAG_EXITING 0x4
#define FLAG_FORKED_WITHOUT_EXEC 0x40
#define FLAG_RANDOMIZED 0x400000
// The signal sets in stat stop here.
#define OLD_SIGNALS 0x7fffffff

// What is needed to describe a task. It holds until the next sleep.
struct view {
	const struct task *task, *holder;
	const struct process *process;
	const struct mm *mm; // never NULL
	struct accounting used;
	bool may_inspect;
};

static int take_view(const struct query *query, struct view *view)
{
	static const struct mm no_memory;
	SCOPED_TASK struct task *measured = subject_of(query) ? task_get(subject_of(query)) : NULL;
	if (!measured)
		return -ESRCH;
	view->used = subject_is_process(query) ? process_usage(measured->process, true)
					       : task_usage(measured, true);
	view->task = subject_of(query);
	if (!view->task)
		return -ESRCH;
	view->holder = subject_holder(query);
	view->process = view->task->process;
	view->mm = view->holder->mm ? view->holder->mm : &no_memory;
	view->may_inspect = task_may_inspect(query->task, view->holder);
	if (!view->holder->mm)
		view->used.usage.resident_bytes = 0;
	return 0;
}

static const char *state_of(const struct task *task)
{
	static const char *const names[] = {
		[TASK_RUNNING] = "R (running)", [TASK_SLEEPING] = "S (sleeping)",
		[TASK_STOPPED] = "T (stopped)", [TASK_TRACED] = "t (tracing stop)",
		[TASK_ZOMBIE] = "Z (zombie)",
	};
	return names[task->state];
}

static size_t thread_count(const struct process *process)
{
	return max_size(process->live_threads + process->leader->exiting, 1);
}

static pid_t group_id(const struct process *process)
{
	return process->group ? process->group->id : 0;
}

static pid_t session_id(const struct process *process)
{
	return process->group ? process->group->session->id : 0;
}

static void add_numbers(struct buffer *out, const uint64_t *numbers, size_t count)
{
	for (size_t i = 0; i < count; i++)
		buffer_printf(out, " %" PRIu64, numbers[i]);
}

// ---- stat and statm

static void add_stat_identity(struct buffer *out, const struct view *view)
{
	const struct task *task = view->task;
	const struct tty *tty = tty_controlling(task);
	unsigned flags = FLAG_RANDOMIZED | (task->exiting ? FLAG_EXITING : 0) |
			 (view->process->has_executed ? 0 : FLAG_FORKED_WITHOUT_EXEC);
	buffer_printf(out, "%d (%s) %c %d %d %d %d %d %u", task->tid, task->name, state_of(task)[0],
		      process_parent_pid(view->process), group_id(view->process), session_id(view->process),
		      tty ? DEVICE_FIRST_PTS + tty->index : 0, tty ? tty->foreground->id : -1, flags);
}

static void add_stat_usage(struct buffer *out, const struct view *view)
{
	const struct usage *own = &view->used.usage, *children = &view->process->reaped_children.usage;
	const uint64_t counts[] = {
		own->minor_faults,           children->minor_faults,        own->major_faults,
		children->major_faults,      clock_ticks(own->user),        clock_ticks(own->system),
		clock_ticks(children->user), clock_ticks(children->system),
	};
	add_numbers(out, counts, ARRAY_SIZE(counts));

	const struct scheduling *scheduling = &view->task->scheduling;
	buffer_printf(out, " %d %d %zu 0 %ld %" PRIu64 " %" PRIu64 " %" PRIu64,
		      scheduling->priority ? -1 - scheduling->priority : 20 + scheduling->nice,
		      scheduling->nice, thread_count(view->process), clock_ticks(view->task->start_time),
		      view->mm->totals.mapped, own->resident_bytes / GUEST_PAGE_SIZE,
		      task_limit(view->task, RLIMIT_RSS));
}

int proc_show_stat(const struct query *query, struct buffer *out)
{
	static const struct mm_image hidden;
	struct view view;
	int error = take_view(query, &view);
	if (error)
		return error;
	add_stat_identity(out, &view);
	add_stat_usage(out, &view);

	const struct task *task = view.task;
	const struct mm_image *image = view.may_inspect ? &view.mm->image : &hidden;
	buffer_printf(out, " %" PRIu64 " %" PRIu64 " %" PRIu64 " 0 0", image->code_start, image->code_end,
		      image->stack_start);
	const uint64_t signals[] = {
		task->signals.queue.pending & OLD_SIGNALS,
		task->signals.blocked & OLD_SIGNALS,
		signals_ignored(view.process) & OLD_SIGNALS,
		signals_caught(view.process) & OLD_SIGNALS,
	};
	add_numbers(out, signals, ARRAY_SIZE(signals));
	buffer_printf(out, " %d 0 0 %d 0 %d %d 0 0 0", task->state == TASK_SLEEPING,
		      task == view.process->leader ? view.process->exit_signal : -1,
		      task->scheduling.priority, task->scheduling.policy);
	const uint64_t addresses[] = {
		image->data_start,      image->data_end,      image->heap_start,
		image->arguments_start, image->arguments_end, image->environment_start,
		image->environment_end,
	};
	add_numbers(out, addresses, ARRAY_SIZE(addresses));
	buffer_printf(out, " %d\n", view.may_inspect && view.process->zombie ? view.process->exit_status : 0);
	return 0;
}

int proc_show_statm(const struct query *query, struct buffer *out)
{
	struct view view;
	int error = take_view(query, &view);
	if (error)
		return error;
	const struct mm_totals *totals = &view.mm->totals;
	buffer_printf(out, "%" PRIu64 " %" PRIu64 " 0 %" PRIu64 " 0 %" PRIu64 " 0\n",
		      totals->mapped / GUEST_PAGE_SIZE, view.used.usage.resident_bytes / GUEST_PAGE_SIZE,
		      (view.mm->image.code_end - view.mm->image.code_start + GUEST_PAGE_SIZE - 1) /
			      GUEST_PAGE_SIZE,
		      (totals->data + totals->stack) / GUEST_PAGE_SIZE);
	return 0;
}

// ---- status

static void add_name(struct buffer *out, const char *name)
{
	buffer_add_text(out, "Name:\t");
	for (; *name; name++) {
		if (*name == '\n' || *name == '\\')
			buffer_add_text(out, *name == '\n' ? "\\n" : "\\\\");
		else
			buffer_add(out, name, 1);
	}
	buffer_add_text(out, "\n");
}

static void add_identity(struct buffer *out, const struct view *view)
{
	const struct task *task = view->task;
	const struct process *process = view->process;
	const struct credentials *ids = task->credentials;
	const struct task *tracer = trace_tracer(task);
	add_name(out, task->name);
	if (view->holder->fs)
		buffer_printf(out, "Umask:\t%04o\n", view->holder->fs->umask);
	buffer_printf(out, "State:\t%s\nTgid:\t%d\nNgid:\t0\nPid:\t%d\nPPid:\t%d\nTracerPid:\t%d\n",
		      state_of(task), process->pid, task->tid, process_parent_pid(process),
		      tracer ? tracer->tid : 0);
	buffer_printf(out, "Uid:\t%u\t%u\t%u\t%u\nGid:\t%u\t%u\t%u\t%u\n", ids->uid, ids->euid, ids->suid,
		      ids->fsuid, ids->gid, ids->egid, ids->sgid, ids->fsgid);
	buffer_printf(out, "FDSize:\t%d\nGroups:\t",
		      view->holder->files ? fd_table_capacity(view->holder->files) : 0);
	for (size_t i = 0; i < ids->group_count; i++)
		buffer_printf(out, i ? " %u" : "%u", ids->groups[i]);
	buffer_printf(out, " \nNStgid:\t%d\nNSpid:\t%d\nNSpgid:\t%d\nNSsid:\t%d\nKthread:\t0\n", process->pid,
		      task->tid, group_id(process), session_id(process));
}

static void add_memory(struct buffer *out, const struct view *view)
{
	const struct mm_totals *totals = &view->mm->totals;
	const struct usage *usage = &view->used.usage;
	uint64_t program = align_up(view->mm->image.code_end - view->mm->image.code_start, GUEST_PAGE_SIZE);
	const struct {
		const char *name;
		uint64_t bytes;
	} sizes[] = {
		{"VmPeak", totals->peak_mapped},
		{"VmSize", totals->mapped},
		{"VmLck", totals->locked},
		{"VmPin", 0},
		{"VmHWM", max_size(usage->peak_resident_bytes, usage->resident_bytes)},
		{"VmRSS", usage->resident_bytes},
		{"RssAnon", usage->resident_bytes},
		{"RssFile", 0},
		{"RssShmem", 0},
		{"VmData", totals->data},
		{"VmStk", totals->stack},
		{"VmExe", program},
		{"VmLib", totals->code - min_size(program, totals->code)},
		{"VmPTE", 0},
		{"VmSwap", 0},
		{"HugetlbPages", 0},
	};
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		buffer_printf(out, "%s:\t%8" PRIu64 " kB\n", sizes[i].name, sizes[i].bytes / KIB);
	buffer_printf(out, "CoreDumping:\t0\nTHP_enabled:\t%d\n", !view->process->huge_pages_disabled);
}

static size_t queued_signals(const struct signal_queue *queue)
{
	size_t count = 0;
	for (const struct list_node *node = queue->entries.first; node; node = node->next)
		count++;
	return count;
}

static void add_masks(struct buffer *out, const struct view *view)
{
	const struct task *task = view->task;
	const struct capabilities *capabilities = &task->credentials->capabilities;
	const struct {
		const char *name;
		uint64_t bits;
	} masks[] = {
		{"SigPnd", task->signals.queue.pending},   {"ShdPnd", view->process->signals.queue.pending},
		{"SigBlk", task->signals.blocked},         {"SigIgn", signals_ignored(view->process)},
		{"SigCgt", signals_caught(view->process)}, {"CapInh", capabilities->inheritable},
		{"CapPrm", capabilities->permitted},       {"CapEff", capabilities->effective},
		{"CapBnd", capabilities->bounding},        {"CapAmb", capabilities->ambient},
	};
	buffer_printf(out, "SigQ:\t%zu/%" PRIu64 "\n",
		      queued_signals(&task->signals.queue) + queued_signals(&view->process->signals.queue),
		      task_limit(task, RLIMIT_SIGPENDING));
	for (size_t i = 0; i < ARRAY_SIZE(masks); i++)
		buffer_printf(out, "%s:\t%016" PRIx64 "\n", masks[i].name, masks[i].bits);
}

int proc_show_status(const struct query *query, struct buffer *out)
{
	struct view view;
	int error = take_view(query, &view);
	if (error)
		return error;
	const struct task *task = view.task;
	add_identity(out, &view);
	if (view.holder->mm)
		add_memory(out, &view);
	buffer_printf(out, "Threads:\t%zu\n", thread_count(view.process));
	add_masks(out, &view);
	buffer_printf(out, "NoNewPrivs:\t%d\nSeccomp:\t%d\nCpus_allowed:\t", task->no_new_privileges,
		      syscall_filter_mode(task));
	cpu_set_add_mask(out, task->scheduling.affinity);
	buffer_add_text(out, "Cpus_allowed_list:\t");
	cpu_set_add_list(out, task->scheduling.affinity);
	buffer_printf(out,
		      "Mems_allowed:\t1\nMems_allowed_list:\t0\n"
		      "voluntary_ctxt_switches:\t%" PRIu64 "\nnonvoluntary_ctxt_switches:\t0\n",
		      view.used.sleeps);
	return 0;
}

// ---- limits

static void add_limit(struct buffer *out, rlim_t limit)
{
	if (limit == RLIM_INFINITY)
		buffer_printf(out, "%-20s ", "unlimited");
	else
		buffer_printf(out, "%-20ju ", (uintmax_t)limit);
}

int proc_show_limits(const struct query *query, struct buffer *out)
{
	static const struct {
		const char *name, *unit;
	} resources[RLIM_NLIMITS] = {
		[RLIMIT_CPU] = {"cpu time", "seconds"},
		[RLIMIT_FSIZE] = {"file size", "bytes"},
		[RLIMIT_DATA] = {"data size", "bytes"},
		[RLIMIT_STACK] = {"stack size", "bytes"},
		[RLIMIT_CORE] = {"core file size", "bytes"},
		[RLIMIT_RSS] = {"resident set", "bytes"},
		[RLIMIT_NPROC] = {"processes", "processes"},
		[RLIMIT_NOFILE] = {"open files", "files"},
		[RLIMIT_MEMLOCK] = {"locked memory", "bytes"},
		[RLIMIT_AS] = {"address space", "bytes"},
		[RLIMIT_LOCKS] = {"file locks", "locks"},
		[RLIMIT_SIGPENDING] = {"pending signals", "signals"},
		[RLIMIT_MSGQUEUE] = {"msgqueue size", "bytes"},
		[RLIMIT_NICE] = {"nice priority", ""},
		[RLIMIT_RTPRIO] = {"realtime priority", ""},
		[RLIMIT_RTTIME] = {"realtime timeout", "us"},
	};
	const struct task *task = subject_of(query);
	if (!task)
		return -ESRCH;
	buffer_printf(out, "%-25s %-20s %-20s %-10s\n", "Limit", "Soft Limit", "Hard Limit", "Units");
	for (int resource = 0; resource < RLIM_NLIMITS; resource++) {
		buffer_printf(out, "Max %-21s ", resources[resource].name);
		add_limit(out, task->process->limits[resource].rlim_cur);
		add_limit(out, task->process->limits[resource].rlim_max);
		buffer_printf(out, "%-*s\n", resources[resource].unit[0] ? 10 : 0, resources[resource].unit);
	}
	return 0;
}
