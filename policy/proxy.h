// The proxy through which a company's network leads out, as the caller's HTTPS_PROXY and NO_PROXY name it.
#pragma once

#include "policy/host_rule.h"

// Zeroed means none.
struct proxy {
	struct host_rule server;
	char *credentials; // USER:PASSWORD, or NULL
	struct host_rule *exceptions;
	size_t exception_count;
};

// [http://][USER:PASSWORD@]HOST[:PORT][/]. Returns NULL, or what is wrong with it, without quoting it.
MUST_CHECK const char *proxy_parse(const char *url, struct proxy *proxy);
// Reads a NO_PROXY list. A name covers those below it too, ports are ignored, "*" turns the proxy off, and
// entries that mean nothing are skipped, as other programs skip them. 0 or -ENOMEM.
MUST_CHECK int proxy_add_exceptions(struct proxy *proxy, const char *list);
bool proxy_serves(const struct proxy *proxy, const struct host_rule *target);
void proxy_free(struct proxy *proxy);
