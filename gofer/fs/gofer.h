// The file gofer: the only code that opens a host path for the workload. It takes every request for hostile.
//
// A request becomes a validated name (name.h), the name is judged (rules.h), and only then is it turned into
// a descriptor (tree.h), on which the gofer both checks and acts. A change that must not reach the host goes
// to the grant's layer instead (layer/layer.h).
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <sys/types.h>

#include "gofer/fs/guard/guards.h"
#include "gofer/fs/handles.h"
#include "gofer/fs/layer/journal.h"
#include "gofer/fs/layer/store.h"
#include "gofer/fs/protocol.h"
#include "gofer/fs/surveyed.h"
#include "gofer/wire/server.h"
#include "policy/files.h"

// An opened grant.
struct root {
	struct fs_gofer *gofer;
	const struct grant *grant;
	// The granted folder. For a granted file it is the folder that holds it, so that a file which the
	// host replaces stays in view.
	int folder;
	const char *leaf;       // the grant's name in `folder`: "." for a folder
	uint64_t device, inode; // of `folder`
	bool holds_narrower_grant;
	bool may_deny;       // some path in it may be denied
	struct layer *layer; // NULL in a read grant
};

struct fs_gofer {
	const struct file_policy *policy;
	struct root *roots; // one for each grant
	enum wire_transport transport;
	pid_t sentry_group;  // 0 if no process may be measured
	int own_descriptors; // the folder /proc/self/fd
	// Shared by every change, so that a name which was judged stays true until the change is made, and by
	// whoever reads a layer. Exclusive for a rename, and to change a layer or the fields that follow.
	pthread_rwlock_t names;
	bool names_are_exclusive;
	struct store store;
	struct journal journal;
	struct hash_table git_folders; // git/folders.h
	bool has_surveyed;             // guarded.h
	struct surveyed surveyed;

	struct guards guards;
	struct handles handles;
	pthread_mutex_t inotify_lock;
	int inotify; // -1 until something is watched
	atomic_bool is_watching;
};

// Opens the grants; on failure it logs why. The policy must outlive the gofer, and the umask must be 0.
MUST_CHECK int fs_gofer_open(struct fs_gofer *gofer, const struct file_policy *policy,
			     enum wire_transport transport, pid_t sentry_group);
void fs_gofer_close(struct fs_gofer *gofer);
// Locks this process down to what serving needs; on failure it logs why. Call it with one thread.
MUST_CHECK int fs_gofer_confine(const struct fs_gofer *gofer);
// A wire_handler, whose context is the gofer.
int fs_gofer_serve(void *context, struct wire_request *request);
