// The net gofer's filter if the policy has a host's socket or a secret in a file. Landlock says which files.
#include "gofer/net/rules.h"

// clang-format off
FILTER_RULES(
	NET_GOFER_RULES,
	NET_LOCAL_RULES,
);
// clang-format on
