// A secret: a value that only the net gofer is given, and the placeholder that stands for it inside.
#pragma once

#include "base/buffer.h"
#include "policy/host_rule.h"

#define SECRET_MAX (16 * KIB)

struct secret {
	char *name;
	char *variable, *file; // where the value comes from; the other is NULL
	struct host_rule *hosts;
	size_t host_count;
	bool plaintext;    // it may also be sent without TLS
	char *placeholder; // NULL until the launch, unless the policy chose it
	char *value;       // NULL until the launch
};

bool secret_is_for(const struct secret *secret, const struct host_rule *target);
// Drops the white space round a value. Returns NULL, or why it cannot go into a header, without quoting it.
MUST_CHECK const char *secret_trim(struct buffer *value);
// A random text that passes for the value with a client that checks a key's prefix, length or alphabet. NULL
// if there is no memory.
MUST_CHECK char *secret_make_placeholder(const char *value);
void secret_free(struct secret *secret);
