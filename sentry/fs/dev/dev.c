#include "sentry/fs/dev/dev.h"

#include <errno.h>
#include <linux/magic.h>

#include "base/alloc.h"
#include "sentry/fs/dev/memory.h"
#include "sentry/fs/synthetic/tree.h"
#include "sentry/fs/tty/pty.h"
#include "sentry/fs/tty/tty.h"
#include "sentry/vfs/devices.h"
#include "sentry/vfs/hooks.h"
#include "sentry/vfs/names.h"

#define ENTRY_DEVICE(called, number) \
	{ \
		.name = (called), .mode = S_IFCHR | 0666, .device = (number) \
	}

static const struct entry entries[] = {
	ENTRY_DEVICE("null", DEVICE_NULL),
	ENTRY_DEVICE("zero", DEVICE_ZERO),
	ENTRY_DEVICE("full", DEVICE_FULL),
	ENTRY_DEVICE("random", DEVICE_RANDOM),
	ENTRY_DEVICE("urandom", DEVICE_URANDOM),
	ENTRY_DEVICE("tty", DEVICE_TTY),
	ENTRY_DEVICE("ptmx", DEVICE_PTMX),
	ENTRY_LINK("fd", "/proc/self/fd"),
	ENTRY_LINK("stdin", "/proc/self/fd/0"),
	ENTRY_LINK("stdout", "/proc/self/fd/1"),
	ENTRY_LINK("stderr", "/proc/self/fd/2"),
	ENTRY_FOLDER("pts", NULL),
	ENTRY_FOLDER("shm", NULL),
	ENTRY_FOLDER("mqueue", NULL),
	{0},
};

int dev_filesystem_create(struct inode **out)
{
	static struct filesystem filesystem = {
		.type = "devtmpfs", .magic = TMPFS_MAGIC, .name_lifetime = NEVER};
	static const struct entry root = {.name = "", .mode = S_IFDIR | 0755, .children = entries};
	return synthetic_create(&filesystem, &root, out);
}

int dev_fill_folder(const char *at)
{
	int error = 0;
	for (const struct entry *entry = entries; entry->name && !error; entry++) {
		SCOPED_MEM char *path = mem_printf("%s/%s", at, entry->name);
		if (!path)
			return -ENOMEM;
		struct location place = location_at_cwd(NULL, path);
		error = S_ISLNK(entry->mode) ? path_symlink(place, entry->text)
					     : path_make(place, entry->mode, entry->device, NULL);
	}
	return error;
}

int character_device_open(struct task *task, dev_t device, int flags, struct file **out)
{
	if (device == DEVICE_TTY)
		return tty_open(tty_controlling(task), task, flags | O_NOCTTY, out);
	if (device == DEVICE_PTMX)
		return pty_open_master(task, flags, out);
	if (device >= DEVICE_FIRST_PTS && device < DEVICE_FIRST_PTS + TTY_LIMIT)
		return tty_open(tty_find((int)(device - DEVICE_FIRST_PTS)), task, flags, out);
	return memory_device_open(device, flags, out);
}
