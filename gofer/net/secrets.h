// Puts secrets' values in the place of their placeholders, in the headers of requests.
#pragma once

#include "gofer/net/http_head.h"
#include "gofer/net/passage.h"

// Takes over the values, which change when their files do. 0 or a negative errno.
MUST_CHECK int secrets_start(struct network_policy *policy);

// The secrets that one request may carry. Zeroed means none.
struct secret_swap {
	struct substitution *substitutions;
	const char **names;
	size_t count;
};

// Reads their files again. 0 or -ENOMEM.
MUST_CHECK int secret_swap_start(struct secret_swap *swap, const struct passage *passage, bool over_tls);
// Adds a field's line to `out`, in which a failure sticks.
void secret_swap_add_field(struct secret_swap *swap, const struct http_field *field, struct buffer *out);
// Reports each secret that was put in.
void secret_swap_report(const struct secret_swap *swap, const struct passage *passage);
void secret_swap_free(struct secret_swap *swap);
