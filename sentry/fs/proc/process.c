// The folder of a process or a thread, and its small files.
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "sentry/fs/proc/subject.h"
#include "sentry/fs/proc/tables.h"
#include "sentry/net/network.h"
#include "sentry/task/usage.h"

#define OOM_SCORE_LIMIT 1000
// What loginuid and sessionid hold without auditing.
#define NO_ID "4294967295"

bool proc_task_exists(const struct query *query, struct attributes *attributes)
{
	const struct task *task = subject_of(query), *first = task_find(query->keys[KEY_PROCESS]);
	if (!task || !first || task->process != first->process)
		return false;
	attributes->uid = task->credentials->euid;
	attributes->gid = task->credentials->egid;
	return true;
}

// Programs count their threads by the links of this folder.
static bool threads_exist(const struct query *query, struct attributes *attributes)
{
	const struct task *task = subject_of(query);
	if (task)
		attributes->links = 2 + max_size(task->process->live_threads, 1);
	return task;
}

static int next_thread(const struct query *query, int tid)
{
	const struct task *thread = tid < 0 ? subject_of(query) : task_find(tid);
	if (thread && tid < 0)
		thread = list_first(&thread->process->threads, struct task, thread_link);
	else if (thread)
		thread = list_next(thread, struct task, thread_link);
	return thread ? thread->tid : -1;
}

static int show_name(const struct query *query, struct buffer *out)
{
	const struct task *task = subject_of(query);
	if (!task)
		return -ESRCH;
	buffer_printf(out, "%s\n", task->name);
	return 0;
}

static int store_name(const struct query *query, const char *text)
{
	struct task *task = subject_of(query);
	if (!task)
		return -ESRCH;
	if (task->process != query->task->process)
		return -EINVAL;
	task_set_name(task, text);
	return 0;
}

static int show_children(const struct query *query, struct buffer *out)
{
	const struct task *task = subject_of(query);
	if (!task)
		return -ESRCH;
	list_for_each(child, &task->process->children, struct process, sibling_link) {
		const struct task *parent = task_find(child->parent_tid);
		if (!parent || parent->process != task->process)
			parent = task->process->leader;
		if (parent == task)
			buffer_printf(out, "%d ", child->pid);
	}
	return 0;
}

static int parse_setting(const char *text, long lowest, long highest, long *out)
{
	char *end;
	*out = strtol(text, &end, 0);
	bool well_formed = end != text && !end[strspn(end, " \t\n")];
	return well_formed && *out >= lowest && *out <= highest ? 0 : -EINVAL;
}

static int show_oom_adjustment(const struct query *query, struct buffer *out)
{
	const struct task *task = subject_of(query);
	if (!task)
		return -ESRCH;
	buffer_printf(out, "%d\n", task->process->oom_score_adjustment);
	return 0;
}

static int store_oom_adjustment(const struct query *query, const char *text)
{
	struct task *task = subject_of(query);
	long value;
	int error = task ? parse_setting(text, -OOM_SCORE_LIMIT, OOM_SCORE_LIMIT, &value) : -ESRCH;
	if (error)
		return error;
	if (value < min_i64(task->process->oom_score_adjustment, 0) &&
	    !task_capable(query->task, CAP_SYS_RESOURCE))
		return -EACCES;
	task->process->oom_score_adjustment = (int)value;
	return 0;
}

static int show_timer_slack(const struct query *query, struct buffer *out)
{
	const struct task *task = subject_of(query);
	if (!task)
		return -ESRCH;
	buffer_printf(out, "%" PRId64 "\n", task->scheduling.timer_slack);
	return 0;
}

static int store_timer_slack(const struct query *query, const char *text)
{
	struct task *task = subject_of(query);
	long value;
	int error = task ? parse_setting(text, 0, LONG_MAX, &value) : -ESRCH;
	if (error)
		return error;
	if (task != query->task && !task_capable(query->task, CAP_SYS_NICE))
		return -EPERM;
	task->scheduling.timer_slack = value ? value : task->scheduling.default_timer_slack;
	return 0;
}

static int show_personality(const struct query *query, struct buffer *out)
{
	struct task *task;
	int error = subject_inspect(query, &task);
	if (!error)
		buffer_printf(out, "%08x\n", task->personality);
	return error;
}

// What reaches a disk is known to the host alone, and reads as 0.
static int show_traffic(const struct query *query, struct buffer *out)
{
	struct task *task;
	int error = subject_inspect(query, &task);
	if (error)
		return error;
	struct accounting used = task->past;
	if (subject_is_process(query)) {
		used = process_usage_recorded(task->process);
		accounting_add(&used, &task->process->reaped_children);
	}
	buffer_printf(out, "rchar: %" PRIu64 "\nwchar: %" PRIu64 "\nsyscr: %" PRIu64 "\nsyscw: %" PRIu64 "\n",
		      used.read.bytes, used.written.bytes, used.read.calls, used.written.calls);
	buffer_add_text(out, "read_bytes: 0\nwrite_bytes: 0\ncancelled_write_bytes: 0\n");
	return 0;
}

static int show_network_report(const struct query *query, struct buffer *out)
{
	for (const struct network_report *report = network_reports; report->name; report++)
		if (strcmp(report->name, query->entry->name) == 0)
			report->write(out);
	return 0;
}

// Filled in from the network's own table, when a walk first comes by.
static struct entry network_entries[32];

static bool network_exists(const struct query *query, struct attributes *attributes)
{
	for (size_t i = 0; network_reports[i].name; i++) {
		ASSERT(i + 1 < ARRAY_SIZE(network_entries));
		network_entries[i] = (struct entry)ENTRY_FILE(network_reports[i].name, show_network_report);
	}
	return true;
}

#define ENTRY_JUMP(called, function) \
	{ \
		.name = (called), .mode = S_IFLNK | 0777, .show = proc_show_jump, .jump = (function) \
	}
#define ENTRY_PRIVATE(called, function) \
	{ \
		.name = (called), .mode = S_IFREG | 0400, .show = (function) \
	}

const struct entry proc_task_entries[] = {
	{.name = "fd", .mode = S_IFDIR | 0500, .children = proc_fd_entries},
	ENTRY_JUMP("exe", proc_jump_to_executable),
	ENTRY_JUMP("cwd", proc_jump_to_cwd),
	ENTRY_JUMP("root", proc_jump_to_root),
	ENTRY_FILE("stat", proc_show_stat),
	ENTRY_FILE("statm", proc_show_statm),
	ENTRY_FILE("status", proc_show_status),
	ENTRY_FILE("limits", proc_show_limits),
	ENTRY_FILE("cmdline", proc_show_cmdline),
	{.name = "maps", .mode = S_IFREG | 0444, .show = proc_show_maps, .ioctl = proc_maps_ioctl},
	ENTRY_FILE("smaps", proc_show_smaps),
	ENTRY_FILE("smaps_rollup", proc_show_smaps_rollup),
	{.name = "mem", .mode = S_IFREG | 0600, .open = proc_open_memory},
	{.name = "pagemap", .mode = S_IFREG | 0400, .open = proc_open_page_map},
	ENTRY_PRIVATE("environ", proc_show_environ),
	ENTRY_PRIVATE("io", show_traffic),
	ENTRY_PRIVATE("auxv", proc_show_auxv),
	ENTRY_PRIVATE("personality", show_personality),
	{.name = "mounts", .mode = S_IFREG | 0444, .show = proc_show_mounts, .is_pollable = true},
	{.name = "mountinfo", .mode = S_IFREG | 0444, .show = proc_show_mountinfo, .is_pollable = true},
	ENTRY_FILE("children", show_children),
	ENTRY_SETTING("comm", show_name, store_name),
	ENTRY_SETTING("oom_score_adj", show_oom_adjustment, store_oom_adjustment),
	ENTRY_TEXT("oom_score", "0\n"),
	ENTRY_TEXT("wchan", "0"),
	ENTRY_TEXT("cgroup", "0::/\n"),
	ENTRY_TEXT("loginuid", NO_ID),
	ENTRY_TEXT("sessionid", NO_ID),
	ENTRY_FOLDER("fdinfo", proc_fdinfo_entries),
	{.name = "ns", .mode = S_IFDIR | 0511, .children = proc_namespace_entries},
	{.name = "net", .mode = S_IFDIR | 0555, .exists = network_exists, .children = network_entries},
	{0},
};

static const struct entry thread_entries[] = {
	{
		.name = "",
		.mode = S_IFDIR | 0555,
		.next = next_thread,
		.key = KEY_THREAD,
		.exists = proc_task_exists,
		.children = proc_task_entries,
	},
	{0},
};

const struct entry proc_process_entries[] = {
	{.name = "task", .mode = S_IFDIR | 0555, .exists = threads_exist, .children = thread_entries},
	ENTRY_SETTING("timerslack_ns", show_timer_slack, store_timer_slack),
	{0},
};
