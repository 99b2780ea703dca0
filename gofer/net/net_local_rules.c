// The net gofer's filter if the policy has a host's socket or a secret in a file. Landlock says which files.
#include "gofer/net/rules.h"

#define READING (O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)

// clang-format off
FILTER_RULES(
	NET_GOFER_RULES,
	ALLOW_IF(socket, ARG_IS(0, AF_UNIX), SOCKET_KIND(SOCK_STREAM), ARG_IS(2, 0)),
	ALLOW_IF(openat, ARG_WITHIN(2, READING)),
);
// clang-format on
