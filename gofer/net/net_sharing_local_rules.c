// The net gofer's filter for a container that has a host's socket mounted.
#include "gofer/net/rules.h"

// clang-format off
FILTER_RULES(
	NET_GOFER_RULES,
	NET_SHARING_RULES,
	NET_LOCAL_RULES,
);
// clang-format on
