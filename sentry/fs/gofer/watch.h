// Changes to a file in a grant, as the host's inotify reports them: the FS_WATCHED_EVENTS, whoever caused
// them. A watcher takes those from here alone and so hears none twice. Each also expires what the cache knew
// of the file, so that a program which reacts to an event finds the change.
#pragma once

#include "gofer/fs/protocol.h"
#include "sentry/vfs/watch.h"

// Zero it and set `report`, which must not sleep and must stop no watch.
struct gofer_watch {
	void (*report)(struct gofer_watch *watch, const struct watch_event *event);
	struct dentry *dentry; // NULL while stopped
	int number;            // the host's
	struct hash_node by_number;
};

// Leaves the watch stopped if the file is not the host's. Sleeps.
MUST_CHECK int gofer_watch_start(struct gofer_watch *watch, struct dentry *dentry);
// False for a stopped watch, and on a staged or held file, whose changes never reach the host.
bool gofer_watch_hears_workload(const struct gofer_watch *watch);
// Does nothing to a stopped one. Sleeps.
void gofer_watch_stop(struct gofer_watch *watch);
// Reports now what the host has queued, which keeps it in order with the Sentry's own events. Never sleeps.
void gofer_watch_collect(void);
// Over a byte stream, only the events that this has asked for can be collected. Sleeps.
void gofer_watch_fetch(void);
// Both, after a file that was open for writing has been closed here. The gofer may have had it open still.
// Sleeps.
void gofer_watch_collect_close(void);
