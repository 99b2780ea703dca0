// Room on the disk for the copy that the gofer makes before it first changes a staged file. It is held from
// before the call, so copies that are under way together cannot pass the limit.
#pragma once

#include "sentry/fs/gofer/node.h"

struct copy_room {
	struct dentry *dentry; // NULL if no copy is due
};

// 0 or -ENOSPC. The caller keeps `dentry` until the room is released. Does not sleep.
MUST_CHECK int copy_room_hold(struct copy_room *room, struct dentry *dentry, bool with_content);
// Gives the room back unless a copy was made, which a call that failed may have done too. Sleeps.
void copy_room_release(struct copy_room *room);
#define SCOPED_COPY_ROOM __attribute__((cleanup(copy_room_release)))
