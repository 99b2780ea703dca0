// One function for each operation of protocol.h. Each reads its whole request before it acts.
#pragma once

#include "gofer/fs/gofer.h"

typedef int request_server(struct fs_gofer *gofer, struct wire_request *request);

// lookup.c
request_server serve_walk, serve_stat, serve_stat_roots, serve_read_link, serve_statfs;
// ahead.c
request_server serve_ahead, serve_stat_entries;
// list.c
request_server serve_list;
// open.c
request_server serve_open, serve_settle, serve_io, serve_close;
// entries.c
request_server serve_make_folder, serve_make_symlink, serve_link, serve_remove, serve_rename;
// attributes.c
request_server serve_change, serve_get_xattr, serve_list_xattrs, serve_set_xattr, serve_remove_xattr;
// watch.c
request_server serve_watch, serve_unwatch, serve_read_events;
// measure.c
request_server serve_measure;

enum names_use {
	NAMES_UNLOCKED,
	NAMES_SHARED, // and once more, exclusively, if the rules ask for that
	NAMES_EXCLUSIVE,
};

// Serves the request under the gofer's `names` lock.
int serve_locked(struct fs_gofer *gofer, enum names_use names, request_server *serve,
		 struct wire_request *request);
