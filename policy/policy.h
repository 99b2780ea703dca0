// The effective policy: all that a sandbox may see and do, with the defaults applied and every path resolved.
// It has one part for each process, and a process is sent no other.
#pragma once

#include <limits.h>

#include "base/strings.h"
#include "policy/files.h"
#include "policy/limits.h"
#include "policy/network.h"
#include "policy/view.h"

// The sandbox's own name, and the address at which its made-up resolv.conf expects DNS, on port 53.
#define SANDBOX_HOSTNAME "sandbox"
#define SANDBOX_RESOLVER "127.0.0.53"

// What the workload starts with, and may know anyway.
struct workload_policy {
	struct view view;
	struct strings environment; // NAME=VALUE
	char *folder;               // where it starts
	uint32_t uid, gid;          // who it believes it is
	bool has_published_ports;
	struct limits limits;
	struct container_traits {
		bool is_container;     // then its first command is pid 1
		uint8_t network_share; // enum network_share
		char hostname[HOST_NAME_MAX + 1], domainname[HOST_NAME_MAX + 1]; // empty for the default
	} container;
};

struct policy {
	struct file_policy files;        // for the file gofer
	struct network_policy network;   // for the net gofer
	struct workload_policy workload; // for the Sentry
};

static inline bool policy_has_network(const struct policy *policy)
{
	return network_is_open(&policy->network);
}

void policy_free(struct policy *policy);
#define SCOPED_POLICY __attribute__((cleanup(policy_free)))

void workload_policy_encode(const struct workload_policy *policy, struct buffer *out);
// 0, -EPROTO or -ENOMEM. The result owns its memory.
MUST_CHECK int workload_policy_decode(struct cursor *cursor, struct workload_policy *out);
