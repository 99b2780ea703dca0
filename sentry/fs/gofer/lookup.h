// Putting what the gofer has said of names into the name cache.
#pragma once

#include "sentry/fs/gofer/node.h"

// Reads one entry of a listing, after its leading byte, and gives the position after it. It goes into the
// cache under `folder`, and into `listing`; either may be NULL. Sleeps, if there is a folder.
uint64_t lookup_take_entry(struct cursor *reply, struct dentry *folder, struct listing *listing,
			   nanos asked_at);
// If the name still leads to what the cache has for it, renews both. `host` is NULL for a miss.
bool lookup_confirm(struct dentry *dentry, const struct fs_attributes *host, nanos asked_at);

// ---- renew.c
// A stale name is needed. Once that has happened often enough in its folder to pay for it, all the stale
// names there are asked for in one call. True if this one is fresh now. Sleeps.
bool renew_with_siblings(struct dentry *dentry);
