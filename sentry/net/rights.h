// Open files on their way through a Unix socket (SCM_RIGHTS). Closing a file may sleep, and may close further
// sockets with files in them, so discarded rights wait on a list until they are swept. Sockets that only each
// other's queues still refer to are found and closed.
#pragma once

#include "sentry/net/message.h"

struct rights;
struct socket;

// Adds the descriptors in `numbers` to *rights, which may be NULL.
MUST_CHECK int rights_add(struct rights **rights, struct task *task, struct cursor numbers);
// Records that they wait in the queue of `holder`. Takes NULL.
void rights_hold(struct rights *rights, struct socket *holder);
// Gives the receiver descriptors for as many as it has room for.
void rights_deliver(const struct rights *rights, struct message *message);
// Takes NULL. Never sleeps.
void rights_discard(struct rights *rights);

// Closes the files of discarded rights. May sleep.
void rights_sweep(void);
// Discards the input of the sockets that nobody can reach any more, then sweeps.
void rights_collect(void);
