// Reading ahead. A workload that goes through a tree in the order of its listings, as grep, find and tar do,
// has its next files opened and its next folders listed in one call to the gofer.
#pragma once

#include "sentry/fs/gofer/node.h"

// The workload is about to list this folder, or to open this file for reading. If that has not been fetched,
// it may be now, with what comes after it. Sleeps.
void ahead_visit(struct dentry *dentry);
// Whether scans have lately left the files unread whose names end like this one.
bool ahead_passes_over(struct name name);
// The workload has asked about a file that was listed by name alone, so the next listings say more.
void ahead_want_attributes(void);
// Keeps a copy of all the entries of a folder, as FS_LIST has them.
void ahead_keep_listing(struct gofer_node *folder, const void *entries, size_t size, nanos asked_at);
// Such entries, if they were kept and still hold; else a failed cursor. They are valid until the caller
// sleeps, and are given only once unless the folder is the system's.
struct cursor ahead_take_listing(struct gofer_node *folder);
