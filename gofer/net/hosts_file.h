// The host's /etc/hosts, read once at the start so that the gofer need never open a file again.
#pragma once

#include "gofer/net/address_list.h"
#include "policy/network.h"

// Keeps only the names that the policy allows, and the proxy's. A missing file is an empty one.
MUST_CHECK int hosts_file_load(const char *path, const struct network_policy *policy);
// Adds the name's addresses to `out`.
void hosts_file_find(const struct hostname *name, struct address_list *out);
