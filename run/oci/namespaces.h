// The namespaces of a bundle. A sandbox has processes, mounts and IPC of its own in any case. The supervisor
// enters the others on the host: the network, in which the net gofer then connects and listens; the users,
// for the owners of files; and the host name, which a pod's containers take from one another.
#pragma once

#include <sys/types.h>

#include "policy/container.h"
#include "run/oci/fields.h"

enum namespace_kind {
	NAMESPACE_USER,
	NAMESPACE_NETWORK,
	NAMESPACE_UTS,
	NAMESPACE_IPC,
	NAMESPACE_PID,
	NAMESPACE_MOUNT,
	NAMESPACE_CGROUP,
	NAMESPACE_COUNT,
};

struct namespaces {
	const char *paths[NAMESPACE_COUNT]; // NULL to stay in the runtime's, and "" for a new one
	struct buffer uid_map, gid_map;     // as Linux takes them
	json_t *sysctls;                    // borrowed; may be NULL
};

extern const struct choice namespace_names[];

// `section` is "linux".
void namespaces_parse(struct field section, struct namespaces *out);
void namespaces_free(struct namespaces *namespaces);

// The steps in which they are entered. The supervisor joins those that exist, and makes a user namespace;
MUST_CHECK int namespaces_join(const struct namespaces *namespaces, struct failure *failure);
// its parent gives that its ids;
MUST_CHECK int namespaces_map_ids(const struct namespaces *namespaces, pid_t pid, struct failure *failure);
// and the supervisor makes the rest. A container that has no host name gets its namespace's.
MUST_CHECK int namespaces_make(const struct namespaces *namespaces, struct container *container,
			       struct failure *failure);
