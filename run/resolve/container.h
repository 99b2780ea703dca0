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

// The root and the binds: each one's name inside, as the path of a grant, and beside that its host path.
struct mount_names {
	struct file_policy inside;
	struct strings sources;
};

MUST_CHECK int mount_names_add(struct mount_names *names, const char *at, const struct grant *source);
void mount_names_free(struct mount_names *names);
#define SCOPED_MOUNT_NAMES __attribute__((cleanup(mount_names_free)))

// Makes the grants and the view. `written` gets the names that the bundle gave them.
MUST_CHECK int container_build_view(const struct container *container, struct policy *policy,
				    struct mount_names *written, struct failure *failure);
// Needs the whole view. 0 or -ENOMEM.
MUST_CHECK int container_resolve_rules(const struct file_settings *asked, const struct mount_names *written,
				       struct policy *policy);
