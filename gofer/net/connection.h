// Outbound connections. The gofer dials, and relays between the TCP socket and a stream to the Sentry, so the
// Sentry never holds a network socket and every byte passes through here. The policy has been applied by now.
#pragma once

#include "base/clock.h"
#include "gofer/net/address_list.h"

#define CONNECTION_LIMIT 4096

// Tries the addresses in turn, without waiting. Gives the Sentry's end of the stream, as gofer/net/client.h
// describes it, or a negative errno.
MUST_CHECK int connection_open(const struct address_list *addresses, uint16_t port);

// Waits until every connection has closed, or until the deadline. Drops the loop's lock.
void connections_drain(nanos deadline);
