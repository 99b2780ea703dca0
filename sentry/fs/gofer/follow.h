// Following a file that the gofer has copied. The first change to a staged or held file goes to a copy, and
// so can a rename or a link. The node then stands for the copy, and what is open is opened again there, so
// that a reader or a shared mapping sees later writes as on any disk.
#pragma once

#include "sentry/fs/gofer/host_file.h"

// Opens again what is open on an earlier file of this node. Its name is `leaf` in `dentry`, or `dentry`
// itself if `leaf` is empty. What cannot be opened again keeps the earlier file. Sleeps.
void follow_open_files(struct gofer_node *node, const struct dentry *dentry, struct name leaf);
// The same, after a call of ours on the node has left that name to a file with these attributes.
void follow_result(struct gofer_node *node, const struct dentry *dentry, struct name leaf,
		   const struct fs_attributes *host);

// The last writer has closed the file. If it is held, the gofer may now give the host a checked copy. Sleeps.
void follow_last_write(struct dentry *dentry);
