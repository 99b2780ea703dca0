// Connections. The gofer relays between a socket of the host's and a stream to the Sentry, so the Sentry
// never holds a network socket and every byte passes the checkpoint and the meter. Each call gives the
// Sentry's end of the stream, as gofer/net/protocol.h describes it, or a negative errno.
#pragma once

#include "gofer/net/dial.h"

#define CONNECTION_LIMIT 4096

// To a target that the policy allows. It does not wait.
MUST_CHECK int connection_dial(const struct passage *passage, const struct route *route);
// Over a socket that is connected already, which it takes over. What passes is not checked. `passage` only
// names it in reports.
MUST_CHECK int connection_adopt(const struct passage *passage, int fd);
// The same over one that is still connecting.
MUST_CHECK int connection_await(const struct passage *passage, int fd);

bool connections_have_room(void);
// Waits until every connection has closed, or until the deadline. Drops the loop's lock.
void connections_drain(nanos deadline);
