#include "sentry/ipc/msg.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/msg.h>

#include "base/alloc.h"
#include "sentry/ipc/limits.h"
#include "sentry/ipc/object.h"
#include "sentry/ipc/report.h"
#include "sentry/task/task.h"

struct message {
	struct list_node link;
	size_t size;
	long type; // with `text`, laid out as the workload's buffer is
	char text[];
};

struct message_queue {
	struct ipc_object object;
	struct ref ref; // the table's, and each sleeper's
	bool removed;
	struct list messages;
	uint64_t count, bytes, capacity;
	time_t sent_at, received_at;
	pid_t last_sender, last_receiver;
	struct wait_queue changes; // POLLIN for a new message, POLLOUT for room
};

static struct ipc_table queues = {.limit = IPC_MSGMNI, .unchecked_status = MSG_STAT_ANY};
static size_t all_messages, all_bytes;

static struct message_queue *queue_of(struct ipc_object *object)
{
	return container_of(object, struct message_queue, object);
}

static void queue_put(struct message_queue *queue)
{
	if (ref_put(&queue->ref))
		mem_free(queue);
}

int msg_get(struct task *task, key_t key, int flags)
{
	struct ipc_object *found;
	int error = ipc_find_key(&queues, key, flags, &found);
	if (error || found)
		return error ? error : ipc_reopen(task, found, flags);
	struct message_queue *queue = mem_alloc(sizeof(*queue));
	if (!queue)
		return -ENOMEM;
	queue->ref = REF_ONE;
	queue->capacity = IPC_MSGMNB;
	int id = ipc_add(&queues, &queue->object, task, key, flags);
	if (id < 0)
		mem_free(queue);
	return id;
}

// After 0, the queue is still there and the task may still use it.
static int await_change(struct task *task, struct message_queue *queue, uint32_t events)
{
	ref_get(&queue->ref);
	int error = wait_on(task, &queue->changes, events, NEVER);
	if (queue->removed)
		error = -EIDRM;
	else if (!error && !ipc_permits(task, &queue->object, events == POLLIN ? IPC_READ : IPC_WRITE))
		error = -EACCES;
	queue_put(queue);
	return error == -ERESTARTSYS ? -ERESTARTNOHAND : error;
}

static int append(struct task *task, struct message_queue *queue, struct message *message)
{
	if ((all_messages + 1) * sizeof(*message) + all_bytes + message->size > IPC_MSG_BYTES_MAX)
		return -ENOMEM;
	list_append(&queue->messages, &message->link);
	queue->count++;
	queue->bytes += message->size;
	all_messages++;
	all_bytes += message->size;
	queue->sent_at = ipc_now();
	queue->last_sender = task->process->pid;
	wait_queue_wake(&queue->changes, POLLIN);
	return 0;
}

static void discard(struct message_queue *queue, struct message *message)
{
	list_remove(&message->link);
	queue->count--;
	queue->bytes -= message->size;
	all_messages--;
	all_bytes -= message->size;
	mem_free(message);
}

static int send_when_possible(struct task *task, int id, struct message *message, int flags)
{
	struct ipc_object *object;
	int error = message->type < 1 ? -EINVAL : ipc_find(&queues, task, id, IPC_WRITE, &object);
	if (error)
		return error;
	struct message_queue *queue = queue_of(object);
	// Empty messages count too, or there could be any number of them.
	while (queue->bytes + message->size > queue->capacity || queue->count >= queue->capacity) {
		error = flags & IPC_NOWAIT ? -EAGAIN : await_change(task, queue, POLLOUT);
		if (error)
			return error;
	}
	return append(task, queue, message);
}

int msg_send(struct task *task, int id, struct msg_buffer buffer, int flags)
{
	if (buffer.size > IPC_MSGMAX)
		return -EINVAL;
	struct message *message = mem_alloc(sizeof(*message) + buffer.size);
	if (!message)
		return -ENOMEM;
	message->size = buffer.size;
	int error = copy_from_user(task, &message->type, buffer.address, sizeof(message->type) + buffer.size);
	if (!error)
		error = send_when_possible(task, id, message, flags);
	if (error)
		mem_free(message);
	return error;
}

static struct message *select_message(struct message_queue *queue, long type, int flags)
{
	struct message *lowest = NULL;
	long position = 0;
	list_for_each(message, &queue->messages, struct message, link) {
		if (flags & MSG_COPY) {
			if (position++ == type)
				return message;
		} else if (type < 0) {
			if (-message->type >= type && (!lowest || message->type < lowest->type))
				lowest = message;
		} else if (type == 0 || (message->type == type) == !(flags & MSG_EXCEPT)) {
			return message;
		}
	}
	return lowest;
}

long msg_receive(struct task *task, int id, struct msg_buffer buffer, long type, int flags)
{
	if (buffer.size > LONG_MAX ||
	    ((flags & MSG_COPY) && (flags & (MSG_EXCEPT | IPC_NOWAIT)) != IPC_NOWAIT))
		return -EINVAL;
	struct ipc_object *object;
	int error = ipc_find(&queues, task, id, IPC_READ, &object);
	if (error)
		return error;
	struct message_queue *queue = queue_of(object);
	struct message *message;
	while (!(message = select_message(queue, type, flags))) {
		error = flags & IPC_NOWAIT ? -ENOMSG : await_change(task, queue, POLLIN);
		if (error)
			return error;
	}
	if (message->size > buffer.size && !(flags & MSG_NOERROR))
		return -E2BIG;

	size_t size = min_size(message->size, buffer.size);
	error = copy_to_user(task, buffer.address, &message->type, sizeof(message->type) + size);
	if (!(flags & MSG_COPY)) {
		discard(queue, message);
		queue->received_at = ipc_now();
		queue->last_receiver = task->process->pid;
		wait_queue_wake(&queue->changes, POLLOUT);
	}
	return error ? error : (long)size;
}

static int report_info(struct task *task, int command, struct uaddr to)
{
	bool usage = command == MSG_INFO;
	struct msginfo info;
	memset(&info, 0, sizeof(info));
	info.msgmax = IPC_MSGMAX;
	info.msgmnb = IPC_MSGMNB;
	info.msgmni = IPC_MSGMNI;
	info.msgpool = (int)(usage ? queues.count : IPC_MSG_BYTES_MAX / KIB);
	info.msgmap = usage ? (int)all_messages : IPC_MSGMNB;
	info.msgtql = usage ? (int)all_bytes : IPC_MSGMNB;
	int error = copy_to_user(task, to, &info, sizeof(info));
	return error ? error : ipc_last_slot(&queues);
}

static int report_status(struct task *task, int id, int command, struct uaddr to)
{
	struct ipc_object *object;
	int error = ipc_find_for_status(&queues, task, id, command, &object);
	if (error)
		return error;
	const struct message_queue *queue = queue_of(object);
	struct msqid_ds status;
	memset(&status, 0, sizeof(status));
	memcpy(&status.msg_perm, &object->permissions, sizeof(status.msg_perm));
	status.msg_stime = queue->sent_at;
	status.msg_rtime = queue->received_at;
	status.msg_ctime = object->changed;
	status.__msg_cbytes = queue->bytes;
	status.msg_qnum = queue->count;
	status.msg_qbytes = queue->capacity;
	status.msg_lspid = queue->last_sender;
	status.msg_lrpid = queue->last_receiver;
	error = copy_to_user(task, to, &status, sizeof(status));
	return error || command == IPC_STAT ? error : object->id;
}

static int set_status(struct task *task, int id, struct uaddr from)
{
	struct msqid_ds wanted;
	struct ipc_object *object;
	int error = copy_from_user(task, &wanted, from, sizeof(wanted));
	if (!error)
		error = ipc_find_owned(&queues, task, id, &object);
	if (error)
		return error;
	if (wanted.msg_qbytes > IPC_MSGMNB && !task_capable(task, CAP_SYS_RESOURCE))
		return -EPERM;
	error = ipc_set_permissions(object, &wanted.msg_perm);
	if (error)
		return error;
	queue_of(object)->capacity = wanted.msg_qbytes;
	wait_queue_wake(&queue_of(object)->changes, WAIT_ANY);
	return 0;
}

static int remove_queue(struct task *task, int id)
{
	struct ipc_object *object;
	int error = ipc_find_owned(&queues, task, id, &object);
	if (error)
		return error;
	struct message_queue *queue = queue_of(object);
	ipc_remove(&queues, object);
	list_for_each_safe(message, &queue->messages, struct message, link)
		discard(queue, message);
	queue->removed = true;
	wait_queue_wake(&queue->changes, WAIT_ANY);
	queue_put(queue);
	return 0;
}

int msg_control(struct task *task, int id, int command, struct uaddr argument)
{
	if (id < 0)
		return -EINVAL;
	switch (command) {
	case IPC_INFO:
	case MSG_INFO:
		return report_info(task, command, argument);
	case IPC_STAT:
	case MSG_STAT:
	case MSG_STAT_ANY:
		return report_status(task, id, command, argument);
	case IPC_SET:
		return set_status(task, id, argument);
	case IPC_RMID:
		return remove_queue(task, id);
	default:
		return -EINVAL;
	}
}

void msg_report(struct buffer *out)
{
	buffer_add_text(
		out, "       key      msqid perms      cbytes       qnum lspid lrpid   uid   gid  cuid  cgid"
		     "      stime      rtime      ctime\n");
	size_t slot = 0;
	for (struct ipc_object *object; (object = ipc_next(&queues, &slot));) {
		const struct message_queue *queue = queue_of(object);
		const struct ipc_perm *who = &object->permissions;
		buffer_printf(out, "%10d %10d  %4o  %10lu %10lu %5d %5d %5u %5u %5u %5u %10ld %10ld %10ld\n",
			      who->__key, object->id, who->mode, queue->bytes, queue->count,
			      queue->last_sender, queue->last_receiver, who->uid, who->gid, who->cuid,
			      who->cgid, queue->sent_at, queue->received_at, object->changed);
	}
}
