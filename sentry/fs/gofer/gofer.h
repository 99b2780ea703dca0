// Host files and folders in the Sentry, served by the file gofer. Names and attributes are believed for less
// than 100 ms, which is how soon a change on the host shows; under MOUNT_SYSTEM, less than a second. What the
// gofer will not let reach the host, a file's owner and its set-id bits, is kept here.
#pragma once

#include "gofer/wire/frame.h"
#include "sentry/vfs/inode.h"

// The files of the host's user and group appear as those of the inside ones.
struct gofer_identity {
	uid_t host_uid, inside_uid;
	gid_t host_gid, inside_gid;
};

// Takes over `fd`, and makes the gofer the platform's usage meter. Call it once, before the rest.
MUST_CHECK int gofer_connect(int fd, enum wire_transport transport, struct gofer_identity identity);
// Takes over `fd`, and makes whoever serves it with fs_measure_serve the usage meter instead.
MUST_CHECK int gofer_measure_by(int fd);

// What the grants themselves are like, asked for in one call rather than one each.
struct gofer_roots {
	struct buffer known;
	nanos asked_at;
};

// Sleeps. What it does not learn, gofer_mount asks for. Free `known` afterwards.
struct gofer_roots gofer_ask_for_roots(void);
// Mounts the grant with this index in the file policy. `at` and `flags` are as for mount_add. Sleeps.
MUST_CHECK int gofer_mount(const struct gofer_roots *roots, uint32_t grant, const char *at, unsigned flags);
