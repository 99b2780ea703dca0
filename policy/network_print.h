// The network and secrets sections of a printed policy. Each gives NULL on failure. No value is ever in them.
#pragma once

#include <jansson.h>

#include "policy/network.h"

json_t *network_section(const struct network_policy *network);
json_t *secrets_section(const struct network_policy *network);
