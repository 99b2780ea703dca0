// File systems that are described by tables and whose content is made up when it is asked for: /proc, /sys
// and /dev. Nothing exists for an entry until a walk reaches it. A file's text is made when it is read from
// the start.
#pragma once

#include "sentry/vfs/file.h"

// What the numbered names on the way to an entry stand for, as in /proc/PROCESS/task/THREAD/fd/ITEM.
enum key {
	KEY_PROCESS,
	KEY_THREAD,
	KEY_ITEM,
	KEY_COUNT,
};

// Who asks about which entry.
struct query {
	struct task *task;
	const struct entry *entry;
	int keys[KEY_COUNT]; // -1 for those that are not on the way
};

// A table of these ends with a NULL name.
struct entry {
	const char *name;
	mode_t mode;
	dev_t device;

	// Makes it a family of names: `name` and a number, which becomes `key`. Gives the member after
	// `number`, or the first for -1, or -1 after the last. Must not sleep.
	int (*next)(const struct query *query, int number);
	enum key key;
	// Optional: false if it does not exist now. May change the attributes, whose owner starts as the
	// folder's.
	bool (*exists)(const struct query *query, struct attributes *attributes);

	// A folder has the entries of both tables.
	const struct entry *children, *more_children;

	// A file's content or a link's target is `text`, or is made by `show`, which may sleep.
	const char *text;
	int (*show)(const struct query *query, struct buffer *out);
	const void *data; // for `show`
	// In a process's folder, epoll takes only the files that say so. Elsewhere it takes all.
	bool is_pollable;
	// Optional: takes what one write gave.
	int (*store)(const struct query *query, const char *text);
	// Optional: a file's ioctls.
	long (*ioctl)(const struct query *query, unsigned request, struct uaddr argument);
	// Optional, in place of text: as in inode_ops.
	int (*open)(const struct query *query, int flags, struct file **out);
	int (*jump)(const struct query *query, struct path *out);
};

#define ENTRY_FOLDER(called, table) \
	{ \
		.name = (called), .mode = S_IFDIR | 0555, .children = (table) \
	}
#define ENTRY_TEXT(called, content) \
	{ \
		.name = (called), .mode = S_IFREG | 0444, .text = (content) \
	}
#define ENTRY_FILE(called, function) \
	{ \
		.name = (called), .mode = S_IFREG | 0444, .show = (function) \
	}
#define ENTRY_LINK(called, target) \
	{ \
		.name = (called), .mode = S_IFLNK | 0777, .text = (target) \
	}
#define ENTRY_SETTING(called, shower, storer) \
	{ \
		.name = (called), .mode = S_IFREG | 0644, .show = (shower), .store = (storer) \
	}
// A file that shows a constant number.
#define ENTRY_NUMBER(called, value) \
	{ \
		.name = (called), .mode = S_IFREG | 0444, .show = entry_show_number, \
		.data = &(const uint64_t) \
		{ \
			value \
		} \
	}

int entry_show_number(const struct query *query, struct buffer *out);
// Adds the content of a file or the target of a link.
MUST_CHECK int entry_show(const struct query *query, struct buffer *out);

// What an inode of a synthetic file system stands for, without a task; NULL for any other inode.
const struct query *synthetic_query(const struct inode *inode);

// Gives a reference to the root, for mount_add. Fills in the file system's device.
MUST_CHECK int synthetic_create(struct filesystem *filesystem, const struct entry *root, struct inode **out);
