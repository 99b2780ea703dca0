// What the network policy needs of the caller and the host for a launch, though not for a check of the
// policy: secrets' values, the proxy, and the places of sockets and certificates in the view.
#pragma once

#include "policy/policy.h"
#include "policy/settings.h"

// `policy` is what `settings` resolved to.
MUST_CHECK int network_prepare(const struct settings *settings, const struct caller *caller,
			       struct policy *policy, struct failure *failure);

// ---- Its parts.

// Reads the values, and gives the workload placeholders.
MUST_CHECK int secrets_prepare(const struct caller *caller, struct policy *policy, struct failure *failure);
// Shows the workload the certificates that it is to trust, if any are added. 0 or -ENOMEM.
MUST_CHECK int trust_prepare(const struct settings *settings, const struct caller *caller,
			     struct policy *policy);
