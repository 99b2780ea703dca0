// Handlers for POSIX message queues.
#include "sentry/ipc/mqueue.h"
#include "sentry/ipc/mqueue_notice.h"
#include "sentry/time/user_time.h"
#include "sentry/vfs/fd_table.h"
#include "syscalls/syscall.h"

// A new reference, or NULL if the descriptor is not a queue's.
static struct file *queue_get(struct task *task, int fd)
{
	struct file *file = fd_get(task, fd);
	if (!file || file_is_mqueue(file))
		return file;
	file_put(file);
	return NULL;
}

long sys_mq_open(struct task *task, const struct syscall_args *args)
{
	char name[PATH_MAX];
	struct mq_attr attributes;
	struct mqueue_opening opening = {name, arg_int(args, 1), arg_uint(args, 2), NULL};
	if (!uaddr_is_null(arg_address(args, 3))) {
		if (copy_from_user(task, &attributes, arg_address(args, 3), sizeof(attributes)))
			return -EFAULT;
		opening.attributes = &attributes;
	}
	long length = copy_string_from_user(task, name, arg_address(args, 0), sizeof(name));
	if (length < 0)
		return length;
	if (fd_find_free(task, 0) < 0)
		return -EMFILE;

	SCOPED_FILE struct file *file = NULL;
	int error = mqueue_open(task, &opening, &file);
	return error ? error : fd_install(task, file, true);
}

long sys_mq_unlink(struct task *task, const struct syscall_args *args)
{
	char name[PATH_MAX];
	long length = copy_string_from_user(task, name, arg_address(args, 0), sizeof(name));
	return length < 0 ? length : mqueue_unlink(task, name);
}

static int decode_transfer(struct task *task, const struct syscall_args *args, struct mqueue_transfer *out)
{
	*out = (struct mqueue_transfer){.text = arg_address(args, 1), .size = arg_ulong(args, 2)};
	return deadline_from_user_moment(task, arg_address(args, 4), CLOCK_REALTIME, &out->deadline);
}

long sys_mq_timedsend(struct task *task, const struct syscall_args *args)
{
	struct mqueue_transfer transfer;
	int error = decode_transfer(task, args, &transfer);
	if (error)
		return error;
	transfer.priority = arg_uint(args, 3);
	if (transfer.priority >= MQ_PRIO_MAX)
		return -EINVAL;
	SCOPED_FILE struct file *file = queue_get(task, arg_int(args, 0));
	return file ? mqueue_send(task, file, &transfer) : -EBADF;
}

long sys_mq_timedreceive(struct task *task, const struct syscall_args *args)
{
	struct mqueue_transfer transfer;
	int error = decode_transfer(task, args, &transfer);
	if (error)
		return error;
	SCOPED_FILE struct file *file = queue_get(task, arg_int(args, 0));
	if (!file)
		return -EBADF;
	long size = mqueue_receive(task, file, &transfer);
	struct uaddr priority = arg_address(args, 3);
	if (size >= 0 && !uaddr_is_null(priority) &&
	    copy_to_user(task, priority, &transfer.priority, sizeof(transfer.priority)))
		return -EFAULT;
	return size;
}

long sys_mq_notify(struct task *task, const struct syscall_args *args)
{
	struct sigevent event;
	bool asks = !uaddr_is_null(arg_address(args, 1));
	if (asks && copy_from_user(task, &event, arg_address(args, 1), sizeof(event)))
		return -EFAULT;
	if (asks && !mqueue_event_is_valid(&event))
		return -EINVAL;
	SCOPED_FILE struct file *file = queue_get(task, arg_int(args, 0));
	return file ? mqueue_notify(task, file, asks ? &event : NULL) : -EBADF;
}

long sys_mq_getsetattr(struct task *task, const struct syscall_args *args)
{
	struct mq_attr wanted = {0};
	bool sets = !uaddr_is_null(arg_address(args, 1));
	if (sets && copy_from_user(task, &wanted, arg_address(args, 1), sizeof(wanted)))
		return -EFAULT;
	if (wanted.mq_flags & ~O_NONBLOCK)
		return -EINVAL;
	SCOPED_FILE struct file *file = queue_get(task, arg_int(args, 0));
	if (!file)
		return -EBADF;

	struct mq_attr old = mqueue_attributes(file);
	if (sets)
		file->flags = (file->flags & ~O_NONBLOCK) | (int)wanted.mq_flags;
	struct uaddr to = arg_address(args, 2);
	return uaddr_is_null(to) ? 0 : copy_to_user(task, to, &old, sizeof(old));
}
