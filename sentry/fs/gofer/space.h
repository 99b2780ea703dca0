// What files in grants cost against the disk limit: their size in whole blocks, and at least one. Holes
// count, since a mapping could fill them unseen. Nothing here sleeps.
#pragma once

#include "sentry/fs/gofer/node.h"

// Before a name is made: 0 or -ENOSPC. If making it fails, call space_return_name.
MUST_CHECK int space_take_name(void);
void space_return_name(void);
// For what is never given back, such as an extended attribute: 0 or -ENOSPC.
MUST_CHECK int space_take_bytes(size_t size);
// Before the file is made to reach `end`: 0 or -ENOSPC.
MUST_CHECK int space_extend(struct gofer_node *node, off_t end);
// How far the file may reach.
off_t space_furthest_end(const struct gofer_node *node);
// The file has this size now.
void space_settle(struct gofer_node *node, off_t size);
// After a call that made it reach `end`, since another may have settled it lower meanwhile.
void space_reach(struct gofer_node *node, off_t end);

// These two are for copy_room.h. 0 or -ENOSPC.
MUST_CHECK int space_begin_copy(struct gofer_node *node, off_t size);
void space_end_copy(struct gofer_node *node);
// The gofer has copied a staged or held file, so as to change it.
void space_count_copy(struct gofer_node *node, off_t size);

// A move to or from a protected name is a copy, and an original that is open stays on the disk until it is
// closed. Before any move: 0, or -ENOSPC if such originals have used up the room.
MUST_CHECK int space_allow_move(void);
void space_leave_behind(struct gofer_node *node);
// Its last open file was closed.
void space_close(struct gofer_node *node);

// The file is gone.
void space_release(const struct gofer_node *node);
// Makes a statfs show the limit, where that is the tighter.
void space_show(struct statfs *usage);
