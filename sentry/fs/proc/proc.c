#include "sentry/fs/proc/proc.h"

#include <errno.h>
#include <linux/magic.h>

#include "sentry/fs/proc/tables.h"
#include "sentry/task/task.h"

static int next_process(const struct query *query, int pid)
{
	const struct process *process = process_next(pid < 0 ? NULL : process_find(pid));
	return process ? process->pid : -1;
}

static int show_self(const struct query *query, struct buffer *out)
{
	if (!query->task)
		return -ENOENT;
	buffer_printf(out, "%d", query->task->process->pid);
	return 0;
}

static int show_thread_self(const struct query *query, struct buffer *out)
{
	int error = show_self(query, out);
	if (!error)
		buffer_printf(out, "/task/%d", query->task->tid);
	return error;
}

static const struct entry entries[] = {
	{.name = "self", .mode = S_IFLNK | 0777, .show = show_self},
	{.name = "thread-self", .mode = S_IFLNK | 0777, .show = show_thread_self},
	{
		.name = "",
		.mode = S_IFDIR | 0555,
		.next = next_process,
		.key = KEY_PROCESS,
		.exists = proc_task_exists,
		.children = proc_task_entries,
		.more_children = proc_process_entries,
	},
	ENTRY_LINK("mounts", "self/mounts"),
	ENTRY_LINK("net", "self/net"),
	ENTRY_FOLDER("sys", proc_sysctl_entries),
	{0},
};

int proc_filesystem_create(struct inode **out)
{
	static struct filesystem filesystem = {.type = "proc", .magic = PROC_SUPER_MAGIC};
	static const struct entry root = {
		.name = "",
		.mode = S_IFDIR | 0555,
		.children = entries,
		.more_children = proc_machine_entries,
	};
	return synthetic_create(&filesystem, &root, out);
}

pid_t proc_folder_pid(const struct file *file)
{
	const struct query *query = synthetic_query(file_inode(file));
	return query && query->entry->more_children == proc_process_entries ? query->keys[KEY_PROCESS] : 0;
}
