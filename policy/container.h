// What an OCI bundle asks of a sandbox, beyond any policy. Only sentryrun-oci makes one: no key or flag leads
// here. It takes the place of the default view, and lets the sandbox into its supervisor's network namespace.
#pragma once

#include "base/strings.h"

enum container_mount_kind {
	CONTAINER_BIND,
	CONTAINER_TMPFS,
	CONTAINER_PROC,
	CONTAINER_SYS,
	CONTAINER_DEV, // the Sentry's own, with its pts folder
};

struct container_mount {
	enum container_mount_kind kind;
	char *at;     // absolute; its symlinks are followed as the workload would, and it need not exist
	char *source; // of a bind: an absolute host path
	bool is_read_only, noexec, nosuid;
	// Of a tmpfs.
	uint32_t mode, uid, gid;
	uint64_t size;  // 0 for no bound of its own
	bool copies_up; // it starts with what the image has there
};

// It owns its memory, which comes from base/alloc.h.
struct container {
	char *root; // an absolute host path
	bool root_is_read_only;
	struct container_mount *mounts; // a later one hides what lies at or below its place
	size_t mount_count;
	struct strings masked, read_only; // paths inside; those that do not exist are passed over
	char *hostname, *domainname;      // or NULL
	bool has_policy;                  // from an annotation; without one, the engine alone sets the rules
};

// Takes NULL.
void container_free(struct container *container);
