// Applies the policy to a connection that the workload asks for, and finds the way for it.
#pragma once

#include "policy/network.h"

// Each gives the Sentry's end of a stream or a negative errno, which is -EACCES if the policy refuses.
// `endpoint` is a made-up address or a real one. Drops the loop's lock.
MUST_CHECK int outbound_connect(const struct network_policy *policy, const struct ip_endpoint *endpoint);
MUST_CHECK int outbound_connect_socket(const struct network_policy *policy, uint32_t index);
