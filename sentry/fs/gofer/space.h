// What files in grants cost against the disk limit: their size in whole blocks, and at least one. Holes
// count, since a mapping could fill them unseen. Nothing here sleeps.
#pragma once

#include "sentry/fs/gofer/node.h"

// Before a name is made: 0 or -ENOSPC. If making it fails, call space_return_name.
MUST_CHECK int space_take_name(void);
void space_return_name(void);
// Before the file is made to reach `end`: 0 or -ENOSPC.
MUST_CHECK int space_extend(struct gofer_node *node, off_t end);
// How far the file may reach.
off_t space_furthest_end(const struct gofer_node *node);
// The file has this size now.
void space_settle(struct gofer_node *node, off_t size);
// Before a change for which the gofer would copy the file, if it is staged: 0 or -ENOSPC.
MUST_CHECK int space_allow_copy(const struct gofer_node *node);
// The gofer has copied a staged or held file, so as to change it.
void space_count_copy(off_t size);
// The file is gone.
void space_release(const struct gofer_node *node);
// Makes a statfs show the limit, where that is the tighter.
void space_show(struct statfs *usage);
