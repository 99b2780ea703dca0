// An open file description, and the operations that each kind of file provides. A kind embeds `struct file`
// in its own struct. Operations that would wait for a peer give -EAGAIN; the functions here do the waiting.
#pragma once

#include <sys/types.h>

#include "base/ref.h"
#include "sentry/mm/io.h"
#include "sentry/task/wait.h"

struct file;

// What a mapping of a file is made from. The descriptor stays open while the file does.
struct mapping_source {
	int host_fd; // -1 for anonymous memory, as /dev/zero gives
	bool may_write_shared;
};

// A missing operation fails as it does on Linux.
struct file_ops {
	// Move bytes and give the count. `position` is NULL for a stream, and else is advanced.
	long (*read)(struct file *file, struct io *io, off_t *position);
	long (*write)(struct file *file, struct io *io, off_t *position);
	// The POLL* bits that hold now. Never sleeps. Without it a file is always ready, and epoll refuses
	// it.
	uint32_t (*poll)(struct file *file, struct task *task);
	long (*ioctl)(struct file *file, struct task *task, unsigned request, struct uaddr argument);
	int (*mmap)(struct file *file, int protection, bool shared, struct mapping_source *out);
	// After the last reference; frees the embedding struct. May sleep.
	void (*release)(struct file *file);
};

struct file {
	struct ref ref;
	const struct file_ops *ops;
	int flags;                // the access mode and O_* status flags
	struct wait_queue *queue; // woken with POLL* bits when readiness may have changed; outlives the file
	struct list epoll_items;  // dropped by the epoll code before release
};

struct file *file_get(struct file *file);
// Takes NULL. May sleep.
void file_put(struct file *file);

static inline void file_release(struct file **file)
{
	file_put(*file);
}
#define SCOPED_FILE __attribute__((cleanup(file_release)))

// A new reference to what the descriptor names, or NULL; also NULL for an O_PATH descriptor.
struct file *fd_get(struct task *task, int fd);
// Gives the lowest free descriptor its own reference to `file`. Returns it, or -EMFILE.
MUST_CHECK int fd_install(struct task *task, struct file *file, bool close_on_exec);
