// The links from a process to its files, and fdinfo.
#include <errno.h>
#include <inttypes.h>

#include "sentry/fs/proc/subject.h"
#include "sentry/fs/proc/tables.h"
#include "sentry/mm/mm.h"
#include "sentry/vfs/fd_table.h"
#include "sentry/vfs/fs_context.h"
#include "sentry/vfs/mount.h"

int proc_show_jump(const struct query *query, struct buffer *out)
{
	SCOPED_PATH struct path path = {0};
	int error = query->entry->jump(query, &path);
	if (!error)
		path_format(query->task, &path, out);
	return error;
}

static int jump_to_folder(const struct query *query, struct path *out, bool root)
{
	struct task *task;
	int error = subject_inspect(query, &task);
	if (error || !task->fs)
		return error ? error : -ENOENT;
	*out = path_get(root ? &task->fs->root : &task->fs->cwd);
	return 0;
}

int proc_jump_to_cwd(const struct query *query, struct path *out)
{
	return jump_to_folder(query, out, false);
}

int proc_jump_to_root(const struct query *query, struct path *out)
{
	return jump_to_folder(query, out, true);
}

int proc_jump_to_executable(const struct query *query, struct path *out)
{
	struct task *task;
	int error = subject_inspect(query, &task);
	if (error || !task->mm || !task->mm->image.executable)
		return error ? error : -ENOENT;
	*out = path_get(&task->mm->image.executable->path);
	return 0;
}

// ---- Descriptors

static struct fd_table *table_of(const struct query *query)
{
	const struct task *task = subject_holder(query);
	return task ? task->files : NULL;
}

// Borrowed.
static struct file *file_of(const struct query *query)
{
	return table_of(query) ? fd_table_peek(table_of(query), query->keys[KEY_ITEM]) : NULL;
}

static int inspect_file(const struct query *query, struct file **out)
{
	struct task *task;
	int error = subject_inspect(query, &task);
	if (error)
		return error;
	*out = file_of(query);
	return *out ? 0 : -ENOENT;
}

static int next_descriptor(const struct query *query, int fd)
{
	return table_of(query) ? fd_table_next(table_of(query), fd + 1) : -1;
}

// A link's mode tells how the file is open.
static bool link_exists(const struct query *query, struct attributes *attributes)
{
	const struct file *file = file_of(query);
	if (!file)
		return false;
	attributes->mode =
		S_IFLNK | (file_is_readable(file) ? 0500 : 0) | (file_is_writable(file) ? 0300 : 0);
	attributes->size = 64;
	return true;
}

static int jump_to_file(const struct query *query, struct path *out)
{
	struct file *file;
	int error = inspect_file(query, &file);
	if (!error)
		*out = path_get(&file->path);
	return error;
}

static bool info_exists(const struct query *query, struct attributes *attributes)
{
	return file_of(query);
}

static int show_info(const struct query *query, struct buffer *out)
{
	struct file *file;
	int error = inspect_file(query, &file);
	if (error)
		return error;
	bool closes = fd_table_closes_on_exec(table_of(query), query->keys[KEY_ITEM]);
	SCOPED_FILE struct file *held = file_get(file);
	buffer_printf(out, "pos:\t%jd\nflags:\t0%o\nmnt_id:\t%d\nino:\t%" PRIu64 "\n",
		      (intmax_t)held->position, held->flags | (closes ? O_CLOEXEC : 0), held->path.mount->id,
		      file_inode(held)->attributes.number);
	if (held->ops->describe)
		held->ops->describe(held, out);
	return 0;
}

const struct entry proc_fd_entries[] = {
	{
		.name = "",
		.mode = S_IFLNK | 0700,
		.next = next_descriptor,
		.key = KEY_ITEM,
		.exists = link_exists,
		.show = proc_show_jump,
		.jump = jump_to_file,
	},
	{0},
};

const struct entry proc_fdinfo_entries[] = {
	{
		.name = "",
		.mode = S_IFREG | 0444,
		.next = next_descriptor,
		.key = KEY_ITEM,
		.exists = info_exists,
		.show = show_info,
	},
	{0},
};
