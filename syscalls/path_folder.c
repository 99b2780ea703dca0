// The current folder, the root and the umask, and listing a folder.
#include <dirent.h>
#include <string.h>

#include "sentry/shortcut/answers.h"
#include "sentry/task/task.h"
#include "sentry/vfs/fd_table.h"
#include "sentry/vfs/folder.h"
#include "sentry/vfs/fs_context.h"
#include "syscalls/path_argument.h"

#define MAX_LISTED_BYTES (256 * KIB)

long sys_chdir(struct task *task, const struct syscall_args *args)
{
	SCOPED_PATH struct path path = {0};
	int error = path_of_first_argument(&path, task, args, BY_PATH, PURPOSE_READ);
	return error ? error : fs_context_set_cwd(task->fs, task, &path);
}

long sys_fchdir(struct task *task, const struct syscall_args *args)
{
	SCOPED_FILE struct file *file = fd_get_any(task, arg_int(args, 0));
	return file ? fs_context_set_cwd(task->fs, task, &file->path) : -EBADF;
}

long sys_chroot(struct task *task, const struct syscall_args *args)
{
	SCOPED_PATH struct path path = {0};
	int error = path_of_first_argument(&path, task, args, BY_PATH, PURPOSE_READ);
	return error ? error : fs_context_set_root(task->fs, task, &path);
}

long sys_getcwd(struct task *task, const struct syscall_args *args)
{
	SCOPED_BUFFER struct buffer text = {0};
	int error = fs_context_format_cwd(task->fs, &text);
	if (error)
		return error;
	size_t size = text.length + 1;
	if (size > PATH_MAX)
		return -ENAMETOOLONG;
	if (size > arg_ulong(args, 1))
		return -ERANGE;
	return copy_to_user(task, arg_address(args, 0), text.data, size) ? -EFAULT : (long)size;
}

long sys_umask(struct task *task, const struct syscall_args *args)
{
	mode_t old = task->fs->umask;
	task->fs->umask = arg_uint(args, 0) & ACCESSPERMS;
	return old;
}

struct records {
	struct buffer bytes;
	size_t capacity;
	bool type_last; // getdents' layout; getdents64 has the type before the name
};

static bool add_record(void *context, const struct folder_entry *entry)
{
	struct records *records = context;
	size_t type_at = offsetof(struct dirent64, d_type);
	struct dirent64 head = {
		.d_ino = entry->number,
		.d_off = entry->next,
		.d_reclen = align_up(type_at + 1 + entry->name.length + 1, sizeof(uint64_t)),
	};
	if (head.d_reclen > records->capacity - records->bytes.length)
		return false;
	char *record = buffer_extend(&records->bytes, head.d_reclen);
	if (!record)
		return false;
	memcpy(memset(record, 0, head.d_reclen), &head, type_at);
	record[records->type_last ? head.d_reclen - 1U : type_at] = (char)entry->type;
	memcpy(record + type_at + !records->type_last, entry->name.text, entry->name.length);
	return true;
}

static long list_folder(struct task *task, const struct syscall_args *args, struct records *records)
{
	SCOPED_FILE struct file *file = fd_get(task, arg_int(args, 0));
	if (!file)
		return -EBADF;
	off_t start = file->position;
	int result = folder_read(file, task, add_record, records);
	if (result < 0)
		return result;
	bool is_all = result == 0;
	if (records->bytes.failed)
		result = -ENOMEM;
	else if (records->bytes.length == 0)
		return result > 0 ? -EINVAL : 0;
	else
		result = copy_to_user(task, arg_address(args, 1), records->bytes.data, records->bytes.length);
	if (result < 0)
		file->position = start;
	else if (is_all)
		answers_note_end(task, arg_int(args, 0));
	return result < 0 ? result : (long)records->bytes.length;
}

static long get_entries(struct task *task, const struct syscall_args *args, bool type_last)
{
	struct records records = {.capacity = min_size(arg_uint(args, 2), MAX_LISTED_BYTES),
				  .type_last = type_last};
	long result = list_folder(task, args, &records);
	buffer_free(&records.bytes);
	return result;
}

long sys_getdents(struct task *task, const struct syscall_args *args)
{
	return get_entries(task, args, true);
}

long sys_getdents64(struct task *task, const struct syscall_args *args)
{
	return get_entries(task, args, false);
}
