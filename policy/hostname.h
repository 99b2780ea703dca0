// The one parser of host names, whether they come from a policy, a DNS query or a connection.
#pragma once

#include "base/macros.h"

#define HOSTNAME_MAX 253
#define HOSTNAME_LABEL_MAX 63

// Valid, in lower case, without a final dot, and never something that a resolver could take for an address.
struct hostname {
	char text[HOSTNAME_MAX + 1];
};

// Takes labels of letters, digits, '-' and '_', and one final dot. `out` is untouched on failure.
MUST_CHECK bool hostname_parse(const char *text, size_t length, struct hostname *out);
bool hostname_equal(const struct hostname *a, const struct hostname *b);
// Whether `name` is one or more whole labels followed by `parent`.
bool hostname_is_below(const struct hostname *name, const struct hostname *parent);
