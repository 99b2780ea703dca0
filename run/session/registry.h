// Where sessions are found: one Unix socket each, in a folder that only their owner can enter. That is
// $XDG_RUNTIME_DIR/sentryrun, or without that variable /tmp/sentryrun-UID. A socket on which nobody listens
// is a dead session's, and whoever meets it removes it.
#pragma once

#include "base/failure.h"
#include "base/strings.h"

#define SESSION_NAME_MAX 64

MUST_CHECK int session_name_check(const char *name, struct failure *failure);

// Gives a descriptor of the folder. Without `create`, -ENOENT if there is none.
MUST_CHECK int session_folder_open(bool create, struct failure *failure);
// Gives a listening socket that never blocks, or -EADDRINUSE if that session runs.
MUST_CHECK int session_listen(int folder, const char *name);
// Call it before closing that socket.
void session_unlist(int folder, const char *name);
// Gives a connection, or -ENOENT if no such session runs.
MUST_CHECK int session_connect(int folder, const char *name);
// Sorted. Some may be dead.
MUST_CHECK int session_names(int folder, struct strings *out);

// Whether the process at the other end has our user id.
bool session_peer_is_owner(int connection);
