// The net gofer's filter for a container.
#include "gofer/net/rules.h"

// clang-format off
FILTER_RULES(
	NET_GOFER_RULES,
	NET_SHARING_RULES,
	REFUSE(openat, EACCES),
);
// clang-format on
