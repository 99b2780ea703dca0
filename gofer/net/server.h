// The net gofer: the only process that resolves a name or dials. It applies the network policy to each
// request and trusts nothing that the Sentry sends.
#pragma once

#include "policy/network.h"

// Reads what it needs of the host's configuration, then confines the process for good.
MUST_CHECK int net_server_prepare(const struct network_policy *policy);

// Serves the Sentry on `fd` until it goes away (0) or breaks the protocol (a negative errno).
MUST_CHECK int net_server_run(struct network_policy *policy, int fd);
