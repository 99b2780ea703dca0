// Published ports. The gofer listens on the host, rings the Sentry when a connection waits, and accepts it
// when asked, so until then it costs only a place in the host's backlog.
#pragma once

#include "base/failure.h"
#include "policy/network.h"

// Takes the ports. Call it before lockdown.
MUST_CHECK int inbound_start(const struct network_policy *policy, struct failure *failure);
// Gives the Sentry's end of the doorbell, once, or a negative errno.
MUST_CHECK int inbound_open_doorbell(void);
// Gives the Sentry's end of a stream, and the port inside that it is for; -EAGAIN if none waits.
MUST_CHECK int inbound_accept(const struct network_policy *policy, uint16_t *port);
