#include "sentry/vfs/lease.h"

#include <errno.h>

#include "base/alloc.h"
#include "sentry/task/task.h"
#include "sentry/vfs/lock_state.h"
#include "sentry/vfs/owner.h"

#define BREAK_TIME (45 * SECOND)

struct lease {
	struct list_node link;
	struct file *file;
	int type;
	int target;     // what it must come down to; `type` unless it is being broken
	nanos deadline; // for coming down
};

static struct lease *find(const struct file *file)
{
	const struct inode_locks *locks = file_inode(file)->locks;
	if (!locks)
		return NULL;
	list_for_each(lease, &locks->leases, struct lease, link)
		if (lease->file == file)
			return lease;
	return NULL;
}

static void change(struct lease *lease, int type)
{
	wait_queue_wake(&file_inode(lease->file)->locks->released, WAIT_ANY);
	if (type == F_UNLCK) {
		list_remove(&lease->link);
		mem_free(lease);
		return;
	}
	// Only letting go satisfies a writer.
	if (lease->target != F_UNLCK)
		lease->target = type;
	lease->type = type;
}

void lease_release(struct file *file)
{
	struct lease *lease = find(file);
	if (lease)
		change(lease, F_UNLCK);
}

int lease_get(const struct file *file)
{
	const struct lease *lease = find(file);
	return lease ? lease->target : F_UNLCK;
}

static bool is_open_in_conflict(const struct file *file, int type)
{
	const struct inode *inode = file_inode(file);
	if (type == F_RDLCK)
		return inode->writers > 0;
	return inode->readers + max_i64(inode->writers, 0) > file->counted;
}

int lease_set(struct file *file, struct task *task, int fd, int type)
{
	struct inode *inode = file_inode(file);
	if (!inode_is_regular(inode))
		return -EINVAL;
	if (inode->attributes.uid != task->credentials->fsuid && !task_capable(task, CAP_LEASE))
		return -EACCES;
	if (type != F_RDLCK && type != F_WRLCK && type != F_UNLCK)
		return -EINVAL;
	struct lease *lease = find(file);
	if (type == F_UNLCK ? !lease : is_open_in_conflict(file, type))
		return -EAGAIN;
	if (lease) {
		change(lease, type);
		return 0;
	}
	if (!inode_locks_of(inode) || file_claim(file, task, fd) != 0 || !(lease = mem_alloc(sizeof *lease)))
		return -ENOMEM;
	*lease = (struct lease){.file = file, .type = type, .target = type};
	list_append(&inode->locks->leases, &lease->link);
	return 0;
}

// Tells the holders that are in the way, ends the leases whose time is up, and gives the next deadline, or
// NEVER if nothing is in the way any more.
static nanos press_holders(struct inode_locks *locks, bool writing)
{
	int allowed = writing ? F_UNLCK : F_RDLCK;
	nanos next = NEVER;
	list_for_each_safe(lease, &locks->leases, struct lease, link) {
		if (lease->type == allowed)
			continue;
		if (lease->target != allowed && lease->target != F_UNLCK) {
			lease->target = allowed;
			lease->deadline = deadline_after(BREAK_TIME);
			file_signal(lease->file, POLL_MSG);
		}
		if (lease->deadline > clock_now())
			next = min_i64(next, lease->deadline);
		else
			change(lease, lease->target);
	}
	return next;
}

int leases_break(struct inode *inode, struct task *task, bool writing, bool nonblocking)
{
	if (!inode->locks || !task)
		return 0;
	nanos deadline;
	while ((deadline = press_holders(inode->locks, writing)) != NEVER) {
		int error = nonblocking ? -EWOULDBLOCK
					: wait_on(task, &inode->locks->released, WAIT_ANY, deadline);
		if (error && error != -ETIMEDOUT)
			return error;
	}
	return 0;
}
