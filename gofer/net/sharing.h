// What a container may do in the gofer's own network namespace. All is relayed, as for any sandbox: a socket
// of the host's would let the Sentry name any address in a send, and so connect by itself.
#pragma once

#include "gofer/net/passage.h"

// Whether the workload may send to an endpoint, with no rule asked. A refusal on the loopback is reported.
bool sharing_allows(const struct network_policy *policy, const struct ip_endpoint *target);
// For a connection that needs no rule, and is not metered.
struct passage sharing_passage(const struct network_policy *policy, const struct ip_endpoint *peer);

// Each gives a negative errno: -EACCES for what is not shared.
// Gives a stream, and where the connection really comes from in place of `source`.
MUST_CHECK int sharing_connect(const struct network_policy *policy, struct ip_endpoint *source,
			       const struct ip_endpoint *target);
MUST_CHECK int sharing_route(const struct network_policy *policy, const struct ip_endpoint *target,
			     struct ip_address *source);
// Gives a socket of the host's, bound as asked, and the port that it got. `flags` are of enum port_flag.
MUST_CHECK int sharing_bind(const struct network_policy *policy, struct ip_endpoint *endpoint,
			    unsigned flags);
// Applies those of the flags that can change after that.
bool sharing_set_reuse(int fd, unsigned flags);
// Where a socket of the host's is bound.
MUST_CHECK int sharing_name_of(int fd, struct ip_endpoint *out);
