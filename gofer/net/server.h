// The net gofer: the only process that resolves a name, dials, or knows a secret. It applies the network
// policy to each request and trusts nothing that the Sentry sends.
#pragma once

#include "base/failure.h"
#include "policy/network.h"

// Takes what it needs of the host, then confines the process for good.
MUST_CHECK int net_server_prepare(struct network_policy *policy, struct failure *failure);

// Serves the Sentry on `fd` until it goes away (0) or breaks the protocol (a negative errno).
MUST_CHECK int net_server_run(struct network_policy *policy, int fd);
