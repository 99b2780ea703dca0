// The effective policy of an OCI container: the bundle's root and mounts in place of the default view, and
// the network that its engine gave it. Nothing of the caller's is used.
#pragma once

#include "policy/container.h"
#include "policy/policy.h"
#include "policy/settings.h"
#include "run/control.h"

// As policy_resolve, for settings that have a container. `job` is its first command.
MUST_CHECK int container_resolve(struct settings *settings, const struct job *job, struct policy *out,
				 struct failure *failure);

// ---- Between its files.

// Makes the grants and the view.
MUST_CHECK int container_build_view(const struct container *container, struct policy *policy,
				    struct failure *failure);
