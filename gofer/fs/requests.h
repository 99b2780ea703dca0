// One function for each operation of protocol.h. Each reads its whole request before it acts.
#pragma once

#include "gofer/fs/gofer.h"

typedef int request_server(struct fs_gofer *gofer, struct wire_request *request);

// lookup.c
request_server serve_walk, serve_stat, serve_read_link, serve_list, serve_statfs;
// open.c
request_server serve_open, serve_io;
// entries.c
request_server serve_make_folder, serve_make_symlink, serve_link, serve_remove, serve_rename;
// attributes.c
request_server serve_change, serve_get_xattr, serve_list_xattrs, serve_set_xattr, serve_remove_xattr;
// watch.c
request_server serve_watch, serve_unwatch, serve_read_events;
// measure.c
request_server serve_measure;

// Adds the attributes of `leaf` in `folder`, as for tree_stat.
MUST_CHECK int reply_with_attributes(struct wire_request *request, int folder, const char *leaf);
