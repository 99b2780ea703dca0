// An open file description, and the operations that each kind of file provides. A kind embeds `struct file`
// in its own struct. Operations that would wait for a peer give -EAGAIN; the functions here do the waiting.
#pragma once

#include <sys/types.h>

#include "base/ref.h"
#include "sentry/mm/io.h"
#include "sentry/task/wait.h"
#include "sentry/vfs/path.h"

// As the position of a write: at the end, wherever that is.
#define POSITION_APPEND ((off_t)-1)

// What a mapping of a file is made from. The descriptor stays open while the file does.
struct mapping_source {
	int host_fd; // -1 for anonymous memory, as /dev/zero gives
	bool may_write_shared;
	struct pager *pager; // NULL, or one for the caller to release (sentry/mm/pager.h)
	// Set by file_mmap.
	const void *identity; // the same for every open of one file
	bool no_exec;
};

// A lock that the sandbox as a whole holds against host processes.
struct host_lock {
	enum {
		HOST_LOCK_RANGE, // F_OFD_SETLK
		HOST_LOCK_TEST,  // F_OFD_GETLK: overwrites the fields below
		HOST_LOCK_WHOLE, // flock
	} kind;
	short type;          // F_RDLCK, F_WRLCK or F_UNLCK
	off_t start, length; // a length of 0 has no end
};

// A missing operation fails as it does on Linux. All but `poll` may sleep.
struct file_ops {
	// Move bytes and give the count. `position` is NULL for a stream, and else is advanced; that of a
	// write may be POSITION_APPEND. A write raises SIGPIPE itself.
	long (*read)(struct file *file, struct io *io, off_t *position);
	long (*write)(struct file *file, struct io *io, off_t *position);
	// The POLL* bits that hold now. Never sleeps. Without it a file is always ready, and epoll refuses
	// it.
	uint32_t (*poll)(struct file *file, struct task *task);
	long (*ioctl)(struct file *file, struct task *task, unsigned request, struct uaddr argument);
	// The commands that the VFS does not know, such as F_SETPIPE_SZ and F_ADD_SEALS.
	long (*fcntl)(struct file *file, struct task *task, int command, uint64_t argument);
	int (*mmap)(struct file *file, int protection, bool shared, struct mapping_source *out);
	// Gives the new position. file_seek_sized and file_seek_nowhere fit most kinds.
	off_t (*seek)(struct file *file, struct task *task, off_t offset, int whence);
	int (*sync)(struct file *file, bool data_only);
	int (*allocate)(struct file *file, int mode, off_t offset, off_t length);
	// Optional. Never waits: -EAGAIN for a conflict. The VFS settles locks within the sandbox and asks
	// for their union, so all files of one inode must act on the same host description.
	int (*lock_host)(struct file *file, struct host_lock *lock);
	// Optional: the lines that this kind adds to /proc/PID/fdinfo.
	void (*describe)(struct file *file, struct buffer *out);
	// After the last reference; frees the embedding struct. The path is still held.
	void (*release)(struct file *file);

	bool positioned;     // reads and writes get a position, and pread and pwrite work
	bool keeps_position; // but get none when the call names no offset: the kind has its own
	bool waits_itself;   // they do their own waiting, so that -EAGAIN is final; see file_is_nonblocking
};

struct file {
	struct ref ref;
	const struct file_ops *ops;
	int flags;                // the access mode and O_* status flags
	struct wait_queue *queue; // woken with POLL* bits when readiness may have changed; outlives the file
	struct list epoll_items;  // dropped by the epoll code before release
	struct path path;         // every file has one by the time it is used
	off_t position;

	// The VFS's own.
	struct fiber_mutex positioning;
	struct file_owner *owner;
	size_t descriptors; // that name it, in all tables
	bool counted, executing, created;
};

// For a zeroed file. Gives it one reference; from then on file_put frees it.
void file_init(struct file *file, const struct file_ops *ops, int flags);
struct file *file_get(struct file *file);
// Takes NULL. May sleep.
void file_put(struct file *file);

static inline void file_release(struct file **file)
{
	file_put(*file);
}
#define SCOPED_FILE __attribute__((cleanup(file_release)))

static inline struct inode *file_inode(const struct file *file)
{
	return path_inode(&file->path);
}

static inline bool file_is_readable(const struct file *file)
{
	int mode = file->flags & (O_ACCMODE | O_PATH);
	return mode == O_RDONLY || mode == O_RDWR;
}

static inline bool file_is_writable(const struct file *file)
{
	int mode = file->flags & (O_ACCMODE | O_PATH);
	return mode == O_WRONLY || mode == O_RDWR;
}

static inline bool file_is_nonblocking(const struct file *file)
{
	return file->flags & O_NONBLOCK;
}

// ---- Files that no path leads to. Each of these gives a file its `path`, or fails with -ENOMEM.

// With the inode that all such files share. For "[eventfd]", /proc shows "anon_inode:[eventfd]".
MUST_CHECK int file_attach_anonymous(struct file *file, const char *kind);
// With a new inode that the task owns. `mode` is S_IFIFO or S_IFSOCK with permissions, and /proc shows
// "pipe:[N]" or "socket:[N]". A pipe's other end takes path_get of the first's path.
MUST_CHECK int file_attach_unnamed(struct file *file, struct task *task, mode_t mode);
// With an inode of the caller's, of which it takes its own reference. /proc shows `name`.
MUST_CHECK int file_attach_inode(struct file *file, struct inode *inode, const char *name);
// For the inodes of file_attach_inode that belong to no other.
struct filesystem *anonymous_filesystem(void);

// ---- Using a file.

// read(2) and write(2), or pread(2) and pwrite(2) with an `offset`, which is advanced. `flags` are RWF_*.
// They check the access mode, wait unless told not to, and tell watchers. A write that may wait goes on until
// everything is written.
MUST_CHECK long file_read(struct file *file, struct io *io, off_t *offset, int flags);
MUST_CHECK long file_write(struct file *file, struct io *io, off_t *offset, int flags);
// For the Sentry's own use: watchers are not told. Short only at the end of the file.
MUST_CHECK long file_read_at(struct file *file, struct task *task, void *data, size_t size, off_t offset);
// Copies up to `size` bytes, as copy_file_range(2) does once it has checked its arguments.
MUST_CHECK long file_copy(struct task *task, struct file *from, off_t *from_offset, struct file *to,
			  off_t *to_offset, size_t size);

uint32_t file_poll(struct file *file, struct task *task);
MUST_CHECK off_t file_seek(struct file *file, struct task *task, off_t offset, int whence);
// Leaves checking the access mode to the caller.
MUST_CHECK int file_mmap(struct file *file, int protection, bool shared, struct mapping_source *out);
MUST_CHECK int file_truncate(struct file *file, struct task *task, off_t length);
MUST_CHECK int file_allocate(struct file *file, struct task *task, int mode, off_t offset, off_t length);
MUST_CHECK int file_sync(struct file *file, bool data_only);

// Seeks by the inode's refreshed size, in a file without holes.
off_t file_seek_sized(struct file *file, struct task *task, off_t offset, int whence);
// Succeeds and stays at 0, as on /dev/null or an eventfd.
off_t file_seek_nowhere(struct file *file, struct task *task, off_t offset, int whence);

// ---- Descriptors. The rest is in fd_table.h.

// A new reference to what the descriptor names, or NULL; also NULL for an O_PATH descriptor.
struct file *fd_get(struct task *task, int fd);
// Gives the lowest free descriptor its own reference to `file`. Returns it, or -EMFILE.
MUST_CHECK int fd_install(struct task *task, struct file *file, bool close_on_exec);
// 0 or -EBADF. May sleep.
int fd_close(struct task *task, int fd);
