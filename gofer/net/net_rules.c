// The net gofer's usual filter. It can open no path and reach no Unix socket by name.
#include "gofer/net/rules.h"

// clang-format off
FILTER_RULES(
	NET_GOFER_RULES,
	REFUSE(openat, EACCES),
);
// clang-format on
