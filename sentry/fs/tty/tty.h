// A terminal as the programs on it see it: /dev/pts/N. Opening, waiting, job control and the ioctls are the
// same for all; a driver supplies the bytes and the settings. There are two: a pty, and the caller's own
// terminal.
#pragma once

#include "sentry/fs/tty/modes.h"
#include "sentry/vfs/file.h"

// As kernel.pty.max.
#define TTY_LIMIT 1024

struct tty;

// Those that take a task or an io may sleep.
struct tty_driver {
	// Neither waits: -EAGAIN. In canonical mode a read gives one line at most, and 0 for an end of file.
	long (*read)(struct tty *tty, struct io *io);
	long (*write)(struct tty *tty, struct io *io);
	uint32_t (*poll)(struct tty *tty);
	int (*readable_bytes)(struct tty *tty);
	int (*get_modes)(struct tty *tty, struct terminal_modes *out);
	int (*set_modes)(struct tty *tty, struct task *task, const struct terminal_modes *modes);
	int (*get_size)(struct tty *tty, struct winsize *out);
	int (*set_size)(struct tty *tty, struct task *task, const struct winsize *size);
	int (*flush_input)(struct tty *tty, struct task *task);
	int (*flow)(struct tty *tty, int action); // tcflow(3)
	// The rest are optional.
	int (*begin_job_control)(struct tty *tty, struct task *task); // before the foreground group is set
	void (*files_changed)(struct tty *tty);
	void (*release)(struct tty *tty);
};

struct tty {
	struct ref ref;
	const struct tty_driver *driver;
	int index;
	uid_t owner;
	unsigned files; // how many have it open
	bool locked;    // cannot be opened yet
	bool exclusive; // cannot be opened again
	bool hung_up;
	struct wait_queue queue;
	// References, set while it is a controlling terminal.
	struct session *session;
	struct process_group *foreground;
};

// For a zeroed terminal. Gives it one reference and the lowest free index, or -ENOSPC.
MUST_CHECK int tty_register(struct tty *tty, const struct tty_driver *driver, const struct task *owner);
struct tty *tty_get(struct tty *tty);
void tty_put(struct tty *tty);

// Each is borrowed, and NULL if there is none or it was hung up.
struct tty *tty_find(int index);
struct tty *tty_controlling(const struct task *task);

// As inode_ops.open; -ENXIO for a NULL terminal.
MUST_CHECK int tty_open(struct tty *tty, struct task *task, int flags, struct file **out);
// Opens it by its name in /dev/pts, which is how ttyname(3) finds it.
MUST_CHECK int tty_open_by_name(struct tty *tty, struct task *task, int flags, struct file **out);
