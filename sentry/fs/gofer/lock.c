// The sandbox's locks on a file, as host processes see them. One host description carries all the ranges and
// one the flock, from the first lock until the file is last closed.
#include <errno.h>
#include <sys/file.h>

#include "base/alloc.h"
#include "sentry/fs/gofer/operations.h"

#define FULL_ACCESS (FS_OPEN_READ | FS_OPEN_WRITE)

// The host takes a read lock only on a description that is open for reading, and likewise for writing. So one
// for both is opened, unless that would take a program's privilege or stop it from being run.
static struct host_file *open_for_any_lock(struct file *file)
{
	struct host_file *own = gofer_file_host(file);
	struct gofer_node *node = own->node;
	if (own->access == FULL_ACCESS)
		return host_file_get(own);
	bool is_program = node->inode.attributes.mode & (S_IXUSR | S_ISUID | S_ISGID);
	struct host_opening opening;
	if (!grant_of(&node->inode)->writable || (is_program && !file_is_writable(file)) ||
	    host_file_open(file->path.dentry, NO_LEAF, FULL_ACCESS | FS_OPEN_ON_HOST, 0, &opening) < 0)
		return host_file_get(own);
	if (!node_is(node, &opening.attributes)) {
		host_file_put(opening.file);
		return host_file_get(own);
	}
	host_file_attach(opening.file, node);
	return opening.file;
}

static struct host_file *range_carrier(struct file *file)
{
	struct gofer_node *node = gofer_file_host(file)->node;
	if (!node->range_locks) {
		SCOPED_HOST_FILE struct host_file *opened = open_for_any_lock(file);
		if (!node->range_locks)
			node->range_locks = host_file_get(opened);
	}
	return node->range_locks;
}

static int flock_on_host(struct host_file *file, short type)
{
	int mode = type == F_UNLCK ? LOCK_UN : type == F_RDLCK ? LOCK_SH : LOCK_EX;
	return (int)host_file_io(file, &(struct fs_io){.kind = FS_IO_FLOCK, .mode = mode}, NULL);
}

static int lock_whole(struct host_file *own, short type)
{
	struct gofer_node *node = own->node;
	if (!node->whole_lock)
		node->whole_lock = host_file_get(own);
	return flock_on_host(node->whole_lock, type);
}

static int test_range(struct host_file *own, struct host_lock *lock)
{
	struct fs_io io = {FS_IO_TEST_LOCK, lock->type, lock->start, lock->length};
	SCOPED_HOST_FILE struct host_file *asker =
		host_file_get(own->node->range_locks ? own->node->range_locks : own);
	int error = (int)host_file_io(asker, &io, NULL);
	if (!error)
		*lock = (struct host_lock){HOST_LOCK_TEST, (short)io.mode, io.offset, io.length};
	return error;
}

static int lock_range(struct file *file, const struct host_lock *lock)
{
	struct gofer_node *node = gofer_file_host(file)->node;
	if (lock->type == F_UNLCK && !node->range_locks)
		return 0;
	SCOPED_HOST_FILE struct host_file *carrier = host_file_get(range_carrier(file));
	int error = (int)host_file_io(
		carrier, &(struct fs_io){FS_IO_LOCK, lock->type, lock->start, lock->length}, NULL);
	// With nothing held, a carrier that cannot take every lock makes way for a better one.
	if (lock->type == F_UNLCK && !lock->start && !lock->length && carrier->access != FULL_ACCESS)
		host_file_put(TAKE(node->range_locks));
	return error == -EBADF ? -ENOLCK : error;
}

int gofer_lock(struct file *file, struct host_lock *lock)
{
	struct host_file *own = gofer_file_host(file);
	// No host process shares a staged or held file.
	if (node_is_layered(own->node)) {
		if (lock->kind == HOST_LOCK_TEST)
			lock->type = F_UNLCK;
		return 0;
	}
	// Whoever held the lock may have changed the file.
	node_outdate(own->node);
	if (lock->kind == HOST_LOCK_WHOLE)
		return lock_whole(own, lock->type);
	return lock->kind == HOST_LOCK_TEST ? test_range(own, lock) : lock_range(file, lock);
}

// The gofer holds a folder's description, and only while it is locked.
int gofer_lock_folder(struct dentry *folder, short type)
{
	struct gofer_node *node = node_of(folder->inode);
	if (!node->whole_lock && type != F_UNLCK && !node_is_layered(node)) {
		struct host_opening opening;
		int error = host_file_open(folder, NO_LEAF, FS_OPEN_FOLDER, 0, &opening);
		// A folder that is gone or has become unreadable is locked within the sandbox only.
		if (error)
			return error == -EACCES || node_call_result(folder, error) == -ESTALE ? 0 : error;
		error = flock_on_host(opening.file, type);
		if (error)
			host_file_put(opening.file);
		else
			node->whole_lock = opening.file;
		return error;
	}
	SCOPED_HOST_FILE struct host_file *released = type == F_UNLCK ? TAKE(node->whole_lock) : NULL;
	struct host_file *carrier = released ? released : node->whole_lock;
	return carrier ? flock_on_host(carrier, type) : 0;
}
