// The seccomp profile of a bundle, compiled to a filter that the Sentry runs on the container's syscalls. The
// host never sees it.
#pragma once

#include "run/oci/fields.h"

extern const struct choice profile_action_names[], profile_operator_names[];

// Adds classic BPF to `out`; nothing if the field is absent.
void profile_compile(struct field profile, struct buffer *out);
