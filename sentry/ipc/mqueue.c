#include "sentry/ipc/mqueue.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "sentry/ipc/limits.h"
#include "sentry/ipc/mqueue_notice.h"
#include "sentry/task/task.h"
#include "sentry/vfs/file.h"
#include "sentry/vfs/fs_context.h"

// What each message is charged beyond its text, against RLIMIT_MSGQUEUE, as on Linux.
#define MESSAGE_OVERHEAD 96
// Holds whatever the limit has been raised to.
#define ALL_CHARGES_MAX (256 * MIB)

struct message {
	struct list_node link;
	unsigned priority;
	size_t size;
	char text[];
};

struct mqueue {
	struct inode inode;
	struct list_node link; // among the names, which hold a reference
	char path[NAME_MAX + 2];
	size_t capacity, message_size;
	struct list messages; // most urgent first
	size_t count, bytes;
	size_t receivers; // that are asleep
	struct wait_queue changes;
	struct mqueue_notice notice;
};

static struct list names;
static size_t queue_count;
static uint64_t all_charges;

static struct mqueue *queue_of(const struct file *file)
{
	return container_of(file_inode(file), struct mqueue, inode);
}

static uint64_t charge_for(size_t capacity, size_t message_size)
{
	return capacity * (message_size + MESSAGE_OVERHEAD);
}

static void release_queue(struct inode *inode)
{
	struct mqueue *queue = container_of(inode, struct mqueue, inode);
	list_for_each_safe(message, &queue->messages, struct message, link)
		mem_free(message);
	queue_count--;
	all_charges -= charge_for(queue->capacity, queue->message_size);
	mem_free(queue);
}

static const struct inode_ops queue_inode_ops = {.change = inode_apply_change, .release = release_queue};

static long read_status(struct file *file, struct io *io, off_t *position)
{
	const struct mqueue *queue = queue_of(file);
	bool stands = mqueue_notice_stands(&queue->notice);
	struct sigevent event = stands ? queue->notice.event : (struct sigevent){0};
	char text[96];
	int length = snprintf(text, sizeof(text), "QSIZE:%-10zu NOTIFY:%-5d SIGNO:%-5d NOTIFY_PID:%-6d\n",
			      queue->bytes, event.sigev_notify,
			      event.sigev_notify == SIGEV_SIGNAL ? event.sigev_signo : 0,
			      stands ? queue->notice.process->pid : 0);
	long put = *position < length ? io_put(io, text + *position, (size_t)(length - *position)) : 0;
	*position += max_i64(put, 0);
	return put;
}

static uint32_t poll_queue(struct file *file, struct task *task)
{
	const struct mqueue *queue = queue_of(file);
	return (queue->count > 0 ? POLLIN | POLLRDNORM : 0) |
	       (queue->count < queue->capacity ? POLLOUT | POLLWRNORM : 0);
}

static void release_file(struct file *file)
{
	if (file->path.dentry && queue_of(file)->notice.through == file)
		mqueue_notice_end(&queue_of(file)->notice, NULL);
	mem_free(file);
}

static const struct file_ops queue_file_ops = {
	.read = read_status,
	.poll = poll_queue,
	.seek = file_seek_sized,
	.release = release_file,
	.positioned = true,
};

bool file_is_mqueue(const struct file *file)
{
	return file->ops == &queue_file_ops;
}

// Gives NULL for a good name that is not in use.
static int find_name(const char *name, struct mqueue **out)
{
	*out = NULL;
	if (!*name)
		return -ENOENT;
	if (strchr(name, '/') || !strcmp(name, ".") || !strcmp(name, ".."))
		return -EACCES;
	if (strlen(name) > NAME_MAX)
		return -ENAMETOOLONG;
	list_for_each(queue, &names, struct mqueue, link) {
		if (!strcmp(queue->path + 1, name))
			*out = queue;
	}
	return 0;
}

static int check_room(const struct task *task, long capacity, long message_size)
{
	bool privileged = task_capable(task, CAP_SYS_RESOURCE);
	if (queue_count >= MQUEUE_QUEUES_MAX)
		return -ENOSPC;
	if (capacity <= 0 || capacity > (privileged ? MQUEUE_HARD_MSG_MAX : MQUEUE_MSG_MAX) ||
	    message_size <= 0 ||
	    (size_t)message_size > (privileged ? MQUEUE_HARD_MSGSIZE_MAX : MQUEUE_MSGSIZE_MAX))
		return -EINVAL;
	uint64_t limit = min_size(task_limit(task, RLIMIT_MSGQUEUE), ALL_CHARGES_MAX);
	return all_charges + charge_for((size_t)capacity, (size_t)message_size) > limit ? -EMFILE : 0;
}

static int create(struct task *task, const struct mqueue_opening *opening, struct mqueue **out)
{
	long capacity = opening->attributes ? opening->attributes->mq_maxmsg : MQUEUE_MSG_MAX;
	long message_size = opening->attributes ? opening->attributes->mq_msgsize : MQUEUE_MSGSIZE_MAX;
	int error = check_room(task, capacity, message_size);
	if (error)
		return error;
	struct mqueue *queue = mem_alloc(sizeof(*queue));
	if (!queue)
		return -ENOMEM;
	inode_init(&queue->inode, anonymous_filesystem(), &queue_inode_ops,
		   S_IFREG | (opening->mode & ACCESSPERMS & ~task->fs->umask));
	queue->inode.attributes.uid = task->credentials->fsuid;
	queue->inode.attributes.gid = task->credentials->fsgid;
	snprintf(queue->path, sizeof(queue->path), "/%s", opening->name);
	queue->capacity = (size_t)capacity;
	queue->message_size = (size_t)message_size;
	list_append(&names, &queue->link);
	queue_count++;
	all_charges += charge_for(queue->capacity, queue->message_size);
	*out = queue;
	return 0;
}

static int check_reopen(struct task *task, const struct mqueue *queue, int flags)
{
	int mode = flags & O_ACCMODE;
	if ((flags & O_CREAT) && (flags & O_EXCL))
		return -EEXIST;
	if (mode == O_ACCMODE)
		return -EINVAL;
	return inode_permit(task, &queue->inode,
			    (mode == O_WRONLY ? 0 : R_OK) | (mode == O_RDONLY ? 0 : W_OK));
}

int mqueue_open(struct task *task, const struct mqueue_opening *opening, struct file **out)
{
	struct mqueue *queue;
	int error = find_name(opening->name, &queue);
	if (error)
		return error;
	if (queue)
		error = check_reopen(task, queue, opening->flags);
	else
		error = opening->flags & O_CREAT ? create(task, opening, &queue) : -ENOENT;
	if (error)
		return error;

	SCOPED_FILE struct file *file = mem_alloc(sizeof(*file));
	if (!file)
		return -ENOMEM;
	file_init(file, &queue_file_ops, opening->flags & (O_ACCMODE | O_NONBLOCK));
	file->queue = &queue->changes;
	error = file_attach_inode(file, &queue->inode, queue->path);
	if (!error)
		*out = TAKE(file);
	return error;
}

int mqueue_unlink(struct task *task, const char *name)
{
	struct mqueue *queue;
	int error = find_name(name, &queue);
	if (error || !queue)
		return error ? error : -ENOENT;
	if (queue->inode.attributes.uid != task->credentials->fsuid && !task_capable(task, CAP_FOWNER))
		return -EPERM;
	list_remove(&queue->link);
	queue->inode.attributes.links = 0;
	inode_put(&queue->inode);
	return 0;
}

// A task that is both interrupted and able to go on does go on.
static int await_ready(struct task *task, struct file *file, uint32_t event, nanos deadline)
{
	int error = 0;
	while (!(poll_queue(file, task) & event)) {
		if (error || file_is_nonblocking(file))
			return error ? error : -EAGAIN;
		error = wait_on(task, file->queue, event, deadline);
	}
	return 0;
}

static void insert(struct mqueue *queue, struct message *message)
{
	struct list_node *next = NULL;
	for (struct list_node *node = queue->messages.last;
	     node && list_item(node, struct message, link)->priority < message->priority;
	     node = node->previous)
		next = node;
	list_insert_before(&queue->messages, next, &message->link);
	queue->count++;
	queue->bytes += message->size;
}

int mqueue_send(struct task *task, struct file *file, const struct mqueue_transfer *transfer)
{
	struct mqueue *queue = queue_of(file);
	if (!file_is_writable(file))
		return -EBADF;
	if (transfer->size > queue->message_size)
		return -EMSGSIZE;
	SCOPED_MEM struct message *message = mem_alloc(sizeof(*message) + transfer->size);
	if (!message)
		return -ENOMEM;
	message->priority = transfer->priority;
	message->size = transfer->size;
	int error = copy_from_user(task, message->text, transfer->text, message->size);
	if (!error)
		error = await_ready(task, file, POLLOUT, transfer->deadline);
	if (error)
		return error;

	insert(queue, TAKE(message));
	inode_touch(&queue->inode);
	wait_queue_wake(&queue->changes, POLLIN | POLLRDNORM);
	// The first messages go to those who are waiting for them, and are not news.
	if (queue->count == queue->receivers + 1)
		mqueue_notice_end(&queue->notice, task);
	return 0;
}

long mqueue_receive(struct task *task, struct file *file, struct mqueue_transfer *transfer)
{
	struct mqueue *queue = queue_of(file);
	if (!file_is_readable(file))
		return -EBADF;
	if (transfer->size < queue->message_size)
		return -EMSGSIZE;
	queue->receivers++;
	int error = await_ready(task, file, POLLIN, transfer->deadline);
	queue->receivers--;
	if (error)
		return error;

	SCOPED_MEM struct message *message = list_first(&queue->messages, struct message, link);
	list_remove(&message->link);
	queue->count--;
	queue->bytes -= message->size;
	inode_touch(&queue->inode);
	wait_queue_wake(&queue->changes, POLLOUT | POLLWRNORM);
	transfer->priority = message->priority;
	error = copy_to_user(task, transfer->text, message->text, message->size);
	return error ? error : (long)message->size;
}

int mqueue_notify(struct task *task, struct file *file, const struct sigevent *event)
{
	struct mqueue_notice *current = &queue_of(file)->notice;
	if (!event) {
		if (current->process == task->process)
			mqueue_notice_end(current, NULL);
		return 0;
	}
	if (mqueue_notice_stands(current))
		return -EBUSY;
	struct mqueue_notice made = {0};
	int error = mqueue_notice_make(&made, task, file, event);
	if (error)
		return error;
	struct mqueue_notice lapsed = *current;
	*current = made;
	mqueue_notice_end(&lapsed, NULL);
	return 0;
}

struct mq_attr mqueue_attributes(const struct file *file)
{
	const struct mqueue *queue = queue_of(file);
	return (struct mq_attr){
		.mq_flags = file->flags & O_NONBLOCK,
		.mq_maxmsg = (long)queue->capacity,
		.mq_msgsize = (long)queue->message_size,
		.mq_curmsgs = (long)queue->count,
	};
}
