// Putting what the gofer has said of names into the name cache.
#pragma once

#include "sentry/fs/gofer/node.h"

// Where the entries of a listing go. Either place may be NULL.
struct entry_sink {
	struct dentry *folder; // in the name cache
	struct listing *listing;
	nanos asked_at;
	size_t count;      // so far
	uint64_t position; // after the last
};

// Reads entries, and the byte that ends them. Sleeps, if there is a folder.
void lookup_take_entries(struct cursor *reply, struct entry_sink *sink);
// If the name still leads to what the cache has for it, renews both. `host` is NULL for a miss.
bool lookup_confirm(struct dentry *dentry, const struct fs_attributes *host, nanos asked_at);

// ---- renew.c
// A stale name is needed. Once that has happened often enough in its folder to pay for it, all the stale
// names there are asked for in one call. True if this one is fresh now. Sleeps.
bool renew_with_siblings(struct dentry *dentry);
