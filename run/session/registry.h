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
// What a session said at its end, if nobody heard it, is kept as .NAME until somebody uses that name.
void session_leave_last_words(int folder, const char *name, const struct buffer *words);
void session_take_last_words(int folder, const char *name, struct buffer *out);
// Gives a connection, or -ENOENT if no such session runs.
MUST_CHECK int session_connect(int folder, const char *name);
// Sorted. Some may be dead.
MUST_CHECK int session_names(int folder, struct strings *out);

// Whether the process at the other end has our user id.
bool session_peer_is_owner(int connection);
