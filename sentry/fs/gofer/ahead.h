// Reading ahead. A workload that goes through a tree in the order of its listings, as grep, find and tar do,
// has its next files opened and its next folders listed in one call to the gofer.
#pragma once

#include "sentry/fs/gofer/node.h"

// The workload is about to list this folder, or to open this file for reading. If that has not been fetched,
// it may be now, with what comes after it. Sleeps.
void ahead_visit(struct dentry *dentry);
// The entries of a folder as FS_LIST has them, if they were fetched and still hold; else a failed cursor.
// Each is given once, and is valid until the caller sleeps.
struct cursor ahead_take_listing(struct gofer_node *folder);
