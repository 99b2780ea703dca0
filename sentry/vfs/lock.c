#include "sentry/vfs/lock.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/alloc.h"
#include "sentry/task/task.h"
#include "sentry/vfs/lock_state.h"

#define MAX_LOCKS 65536
#define MAX_DEADLOCK_CHAIN 64
#define NO_END INT64_MAX
// Nothing tells us when a host process lets go, so a waiter asks again, at growing intervals.
#define FIRST_HOST_RETRY MILLISECOND
#define LAST_HOST_RETRY (50 * MILLISECOND)

// A whole-file lock is a range without an end, on a list of its own.
struct lock {
	struct list_node link;
	const void *owner; // a descriptor table for a POSIX lock, else the open file
	pid_t pid;         // -1 for an open file description's lock on a range
	short type;
	bool whole;
	off_t first, last;
};

// A task that waits for a POSIX lock.
struct blocked {
	struct list_node link;
	struct waiter waiter;
	const void *owner, *holder;
};

static size_t lock_count;
static struct list blocked_tasks, locked_inodes;

struct inode_locks *inode_locks_of(struct inode *inode)
{
	if (inode->locks)
		return inode->locks;
	if (inode_is_folder(inode))
		answers_recall_all();
	inode->locks = mem_alloc(sizeof *inode->locks);
	if (inode->locks) {
		inode->locks->inode = inode;
		list_append(&locked_inodes, &inode->locks->link);
	}
	return inode->locks;
}

void inode_locks_free(struct inode *inode)
{
	if (inode->locks)
		list_remove(&inode->locks->link);
	mem_free(inode->locks);
}

static bool is_posix_lock(const struct lock *lock)
{
	return !lock->whole && lock->pid > 0;
}

static struct list *list_for(struct inode_locks *locks, const struct lock *lock)
{
	return lock->whole ? &locks->wholes : &locks->ranges;
}

static bool overlap(const struct lock *a, const struct lock *b)
{
	return a->first <= b->last && b->first <= a->last;
}

static const struct lock *find_conflict(struct inode_locks *locks, const struct lock *wanted)
{
	if (wanted->type == F_UNLCK)
		return NULL;
	list_for_each(held, list_for(locks, wanted), struct lock, link)
		if (held->owner != wanted->owner && overlap(held, wanted) &&
		    (held->type == F_WRLCK || wanted->type == F_WRLCK))
			return held;
	return NULL;
}

static void insert(struct list *list, struct lock *lock)
{
	struct list_node *before = list->last;
	while (before && list_item(before, struct lock, link)->first > lock->first)
		before = before->previous;
	list_insert_before(list, before ? before->next : list->first, &lock->link);
	lock_count++;
}

static struct lock *take_out(struct lock *lock)
{
	list_remove(&lock->link);
	lock_count--;
	return lock;
}

// Takes `range` out of a lock. Only a cut in the middle uses up `spare`.
static void cut(struct list *list, struct lock *held, const struct lock *range, struct lock **spare)
{
	bool keeps_head = held->first<range->first, keeps_tail = held->last> range->last;
	if (keeps_tail) {
		struct lock *tail = keeps_head ? TAKE(*spare) : take_out(held);
		*tail = *held;
		tail->first = range->last + 1;
		insert(list, tail);
	}
	if (keeps_head)
		held->last = range->first - 1;
	else if (!keeps_tail)
		mem_free(take_out(held));
}

// Makes the owner's locks say `wanted`, merging those of its type that it touches.
static void record(struct list *list, struct lock wanted, struct lock **fresh, struct lock **spare)
{
	list_for_each_safe(held, list, struct lock, link) {
		if (held->owner != wanted.owner)
			continue;
		bool touches = held->first - 1 <= wanted.last && wanted.first - 1 <= held->last;
		if (held->type == wanted.type && touches) {
			wanted.first = min_i64(wanted.first, held->first);
			wanted.last = max_i64(wanted.last, held->last);
			mem_free(take_out(held));
		} else if (overlap(held, &wanted)) {
			cut(list, held, &wanted, spare);
		}
	}
	if (wanted.type != F_UNLCK) {
		**fresh = wanted;
		insert(list, TAKE(*fresh));
	}
}

static off_t length_of(off_t first, off_t last)
{
	return last == NO_END ? 0 : last - first + 1;
}

static int ask_host(struct file *file, const struct lock *lock, off_t first, off_t last)
{
	struct host_lock request = {lock->whole ? HOST_LOCK_WHOLE : HOST_LOCK_RANGE, lock->type, first,
				    length_of(first, last)};
	return file->ops->lock_host(file, &request);
}

// Gives up the parts of a range that no other owner in the sandbox holds.
static int unlock_on_host(struct file *file, const struct list *list, const struct lock *range)
{
	off_t next = range->first;
	list_for_each(held, list, struct lock, link) {
		if (held->owner == range->owner || !overlap(held, range) || held->last < next)
			continue;
		int error = held->first > next ? ask_host(file, range, next, held->first - 1) : 0;
		if (error || held->last >= range->last)
			return error;
		next = held->last + 1;
	}
	return ask_host(file, range, next, range->last);
}

static const struct lock *find_own(const struct list *list, const struct lock *range)
{
	list_for_each(held, list, struct lock, link)
		if (held->owner == range->owner && overlap(held, range))
			return held;
	return NULL;
}

// For a lock with no conflict in the sandbox: -EAGAIN means one with a host process.
static int grant(struct file *file, struct inode_locks *locks, const struct lock *wanted)
{
	struct list *list = list_for(locks, wanted);
	bool unlocks = wanted->type == F_UNLCK;
	if (unlocks && !find_own(list, wanted))
		return 0;
	// Letting go of everything needs no memory, so a close cannot fail.
	bool may_split = wanted->first > 0 && wanted->last < NO_END;
	SCOPED_MEM struct lock *fresh = unlocks ? NULL : mem_alloc(sizeof *fresh);
	SCOPED_MEM struct lock *spare = may_split ? mem_alloc(sizeof *spare) : NULL;
	if ((!unlocks && !fresh) || (may_split && !spare) || ((fresh || spare) && lock_count >= MAX_LOCKS))
		return -ENOLCK;

	int error = 0;
	if (file->ops->lock_host)
		error = unlocks ? unlock_on_host(file, list, wanted)
				: ask_host(file, wanted, wanted->first, wanted->last);
	if (error && !unlocks)
		return error;
	record(list, *wanted, &fresh, &spare);
	wait_queue_wake(&locks->released, WAIT_ANY);
	return 0;
}

// On -EAGAIN, `holder` is the owner in the way, or NULL for a host process.
static int try_lock(struct file *file, const struct lock *wanted, const void **holder)
{
	struct inode_locks *locks = file_inode(file)->locks;
	fiber_mutex_lock(&locks->changing);
	const struct lock *conflict = find_conflict(locks, wanted);
	*holder = conflict ? conflict->owner : NULL;
	int error = conflict ? -EAGAIN : grant(file, locks, wanted);
	fiber_mutex_unlock(&locks->changing);
	return error;
}

static const void *holder_awaited_by(const void *owner)
{
	list_for_each(blocked, &blocked_tasks, struct blocked, link)
		if (blocked->owner == owner)
			return blocked->holder;
	return NULL;
}

static bool would_deadlock(const void *owner, const void *holder)
{
	for (int step = 0; holder && holder != owner && step < MAX_DEADLOCK_CHAIN; step++)
		holder = holder_awaited_by(holder);
	return holder == owner;
}

// Until it has looked again, the task waits for nobody, and must not be seen as part of a cycle.
static void on_release(struct waiter *waiter, uint32_t events)
{
	list_remove(&container_of(waiter, struct blocked, waiter)->link);
	task_wake(waiter->task);
}

static int await_release(struct file *file, struct task *task, const struct lock *wanted, const void *holder,
			 nanos deadline)
{
	struct blocked blocked = {
		.waiter = {.events = WAIT_ANY, .task = task, .callback = on_release},
		.owner = wanted->owner,
		.holder = holder,
	};
	if (is_posix_lock(wanted)) {
		if (would_deadlock(wanted->owner, holder))
			return -EDEADLK;
		list_append(&blocked_tasks, &blocked.link);
	}
	wait_queue_add(&file_inode(file)->locks->released, &blocked.waiter);
	int error = task_block(task, deadline);
	wait_queue_remove(&blocked.waiter);
	list_remove(&blocked.link);
	return error == -ETIMEDOUT ? 0 : error;
}

static int acquire(struct file *file, struct task *task, const struct lock *wanted, bool wait)
{
	if (!inode_locks_of(file_inode(file)))
		return -ENOLCK;
	for (nanos pause = FIRST_HOST_RETRY;; pause = min_i64(pause * 2, LAST_HOST_RETRY)) {
		const void *holder;
		int error = try_lock(file, wanted, &holder);
		if (error != -EAGAIN || !wait)
			return error;
		error = await_release(file, task, wanted, holder, holder ? NEVER : deadline_after(pause));
		if (error)
			return error;
	}
}

static void release_all(struct file *file, const void *owner, bool whole)
{
	struct lock everything = {.owner = owner, .type = F_UNLCK, .whole = whole, .last = NO_END};
	const void *holder;
	if (file_inode(file)->locks)
		try_lock(file, &everything, &holder);
}

void locks_release_owner(struct file *file, const struct fd_table *table)
{
	release_all(file, table, false);
}

void locks_release_file(struct file *file)
{
	release_all(file, file, false);
	release_all(file, file, true);
}

int lock_set_whole(struct file *file, struct task *task, short type, bool wait)
{
	struct lock wanted = {
		.owner = file, .pid = task->process->pid, .type = type, .whole = true, .last = NO_END};
	const struct inode_locks *locks = file_inode(file)->locks;
	const struct lock *held = locks ? find_own(&locks->wholes, &wanted) : NULL;
	if (held && held->type == type)
		return 0;
	// As on Linux, a conversion lets go first.
	if (held)
		release_all(file, file, true);
	return acquire(file, task, &wanted, wait);
}

static off_t origin_of(struct file *file, struct task *task, int whence)
{
	if (whence == SEEK_SET || whence == SEEK_CUR)
		return whence == SEEK_CUR ? file->position : 0;
	struct attributes attributes;
	int error = whence == SEEK_END ? path_attributes(task, &file->path, &attributes) : -EINVAL;
	return error ? error : attributes.size;
}

static int decode(struct file *file, struct task *task, int command, const struct flock *request,
		  struct lock *out)
{
	off_t first = origin_of(file, task, request->l_whence), last = NO_END;
	if (first < 0)
		return (int)first;
	if (add_overflows(first, request->l_start, &first))
		return -EOVERFLOW;
	if (first < 0 || (request->l_len < 0 && first + request->l_len < 0))
		return -EINVAL;
	if (request->l_len != 0 && add_overflows(first - 1, max_i64(request->l_len, 0), &last))
		return -EOVERFLOW;
	first += min_i64(request->l_len, 0);

	bool is_posix = command == F_GETLK || command == F_SETLK || command == F_SETLKW;
	short type = request->l_type;
	if ((type != F_RDLCK && type != F_WRLCK && type != F_UNLCK) || (!is_posix && request->l_pid != 0))
		return -EINVAL;
	*out = (struct lock){
		.owner = is_posix ? (const void *)task->files : file,
		.pid = is_posix ? task->process->pid : -1,
		.type = type,
		.first = first,
		.last = last,
	};
	return 0;
}

int lock_set_range(struct file *file, struct task *task, int fd, int command, const struct flock *request)
{
	struct lock wanted;
	int error = decode(file, task, command, request, &wanted);
	if (error)
		return error;
	if ((wanted.type == F_RDLCK && !file_is_readable(file)) ||
	    (wanted.type == F_WRLCK && !file_is_writable(file)))
		return -EBADF;
	error = acquire(file, task, &wanted, command == F_SETLKW || command == F_OFD_SETLKW);
	// Another thread closed the descriptor meanwhile, so no later close would drop this lock.
	if (!error && is_posix_lock(&wanted) && fd_table_peek(task->files, fd) != file) {
		locks_release_owner(file, task->files);
		return -EBADF;
	}
	return error;
}

// Field by field, for the padding goes back to the workload as it came.
static void describe(struct flock *answer, short type, off_t start, off_t length, pid_t pid)
{
	answer->l_type = type;
	answer->l_whence = SEEK_SET;
	answer->l_start = start;
	answer->l_len = length;
	answer->l_pid = pid;
}

// A host process has no pid here, and is given as 0, as one in another namespace is on Linux.
static int test_on_host(struct file *file, const struct lock *wanted, struct flock *answer)
{
	struct host_lock lock = {HOST_LOCK_TEST, wanted->type, wanted->first,
				 length_of(wanted->first, wanted->last)};
	int error = file->ops->lock_host(file, &lock);
	if (!error && lock.type != F_UNLCK)
		describe(answer, lock.type, lock.start, lock.length, 0);
	return error;
}

int lock_test_range(struct file *file, struct task *task, int command, struct flock *request)
{
	if (command == F_GETLK && request->l_type != F_RDLCK && request->l_type != F_WRLCK)
		return -EINVAL;
	struct lock wanted;
	int error = decode(file, task, command, request, &wanted);
	if (error)
		return error;
	struct inode_locks *locks = file_inode(file)->locks;
	const struct lock *found = NULL;
	// Testing for F_UNLCK asks what the open file holds itself.
	if (locks)
		found = wanted.type == F_UNLCK ? find_own(&locks->ranges, &wanted)
					       : find_conflict(locks, &wanted);
	if (!found) {
		request->l_type = F_UNLCK;
		return file->ops->lock_host && wanted.type != F_UNLCK ? test_on_host(file, &wanted, request)
								      : 0;
	}
	describe(request, found->type, found->first, length_of(found->first, found->last), found->pid);
	return 0;
}

static void report_list(struct buffer *out, const struct attributes *file, const struct list *list,
			size_t *count)
{
	list_for_each(lock, list, struct lock, link) {
		const char *range_kind = is_posix_lock(lock) ? "POSIX" : "OFDLCK";
		buffer_printf(out, "%zu: %-6s ADVISORY  %s %d %02x:%02x:%" PRIu64 " %" PRId64 " ", ++*count,
			      lock->whole ? "FLOCK" : range_kind, lock->type == F_WRLCK ? "WRITE" : "READ",
			      lock->pid, major(file->device), minor(file->device), file->number, lock->first);
		if (lock->last == NO_END)
			buffer_add_text(out, "EOF\n");
		else
			buffer_printf(out, "%" PRId64 "\n", lock->last);
	}
}

void locks_report(struct buffer *out)
{
	size_t count = 0;
	list_for_each(locks, &locked_inodes, struct inode_locks, link) {
		report_list(out, &locks->inode->attributes, &locks->ranges, &count);
		report_list(out, &locks->inode->attributes, &locks->wholes, &count);
	}
}
