// Watches on inodes, for inotify and F_NOTIFY. The VFS reports what the workload does, in IN_* bits: to the
// watches on the file, and with its name to those on its folder.
#pragma once

#include <sys/inotify.h>

#include "sentry/vfs/dentry.h"

struct watch_event {
	uint32_t mask;    // IN_*, with IN_ISDIR
	uint32_t cookie;  // pairs the two halves of a rename
	struct name name; // empty if the event is about the watched file itself
	bool unlinked;    // the name is gone, which IN_EXCL_UNLINK asks about
};

// Its owner holds a reference to the inode.
struct watch {
	struct list_node link;
	// Hears every event, and filters them itself. Must not sleep, and may remove only its own watch.
	// Nothing follows IN_DELETE_SELF.
	void (*report)(struct watch *watch, const struct watch_event *event);
};

void watch_add(struct inode *inode, struct watch *watch);
// Does nothing to a watch that is on no inode.
void watch_remove(struct watch *watch);

// Tells the watches on one inode.
void watch_report(struct inode *inode, const struct watch_event *event);
// Tells those on a file and those on its folder.
void watch_report_file(const struct dentry *dentry, uint32_t mask);
// Tells those on a folder that a name for `inode` came or went.
void watch_report_name(const struct dentry *folder, struct name name, const struct inode *inode,
		       uint32_t mask, uint32_t cookie);
uint32_t watch_new_cookie(void);
// Tells those on a file that it has lost a name.
void watch_report_unlink(struct inode *inode);
// Sends IN_DELETE_SELF if the file has no name left and is not open.
void watch_report_if_gone(struct inode *inode);
