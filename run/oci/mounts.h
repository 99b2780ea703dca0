// The list "mounts" of a bundle. The Sentry has a /proc, /sys and /dev of its own, so a mount of those only
// says where they go.
#pragma once

#include "policy/container.h"
#include "run/oci/fields.h"

extern const struct choice mount_option_names[];

// A relative source starts from `bundle`. Those that are bound without their submounts are added to
// `shallow`.
void mounts_parse(struct field list, const char *bundle, struct container *container,
		  struct strings *shallow);
// Refuses a root or a source that is missing, or through which the host's kernel or devices would show.
MUST_CHECK int mounts_check_host(const struct container *container, const struct strings *shallow,
				 struct failure *failure);
