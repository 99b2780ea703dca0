// The policy that a bundle's annotation carries. Whoever writes a pod or an image can set that, and is not
// trusted with the host. So it may only narrow: a key that names a file or socket of the host's is
// refused before the policy's parser sees it.
#pragma once

#include "policy/settings.h"
#include "run/oci/fields.h"

#define ANNOTATION_PREFIX "sentryrun."
#define POLICY_ANNOTATION ANNOTATION_PREFIX "policy"

// Adds the policy, if there is one, to `settings`, which has a container. Secrets come from `environment`;
// one that is not in there is dropped, since all containers of a pod get the same policy.
void annotation_parse(struct field annotations, char *const *environment, struct settings *settings);
// Adds the variables that hold the secrets' values to `out`.
MUST_CHECK int annotation_copy_secrets(const struct settings *settings, const struct strings *variables,
				       struct strings *out);
// Takes the secrets' values out of a process's variables.
void annotation_hide_secrets(const struct settings *settings, struct strings *variables);
