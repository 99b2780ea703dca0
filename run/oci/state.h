// What is kept of a container between commands: a folder ROOT/ID that only its owner can enter.
//
//	state.json   what the commands have recorded; replaced whole, so it is read without a lock
//	config.json  as it was at creation
//	alive        locked by the supervisor for as long as it lives
//	control      the supervisor's socket
//
// The lock alone says whether a container runs and in which process. So no pid is ever stale, and a container
// can be ended and removed whatever has become of the other files.
#pragma once

#include <sys/types.h>

#include "run/oci/config.h"

#define STATE_SOCKET "control"

enum container_status {
	STATUS_CREATING,
	STATUS_CREATED,
	STATUS_RUNNING,
	STATUS_PAUSED,
	STATUS_STOPPED,
};

struct state {
	const char *id;
	char *path;
	int folder;
	int lock;       // see state_lock
	json_t *record; // NULL if it is missing or damaged
	// Held by the supervisor, which cannot ask who holds its own lock.
	pid_t own_pid;
};

#define STATE_NONE ((struct state){.folder = -1, .lock = -1})

// `root` is NULL for the default. Close the state after each of these, even if it fails.
MUST_CHECK int state_create(const char *root, const char *id, struct state *out, struct failure *failure);
// -ENOENT if there is no such container. It succeeds for one whose record is damaged.
MUST_CHECK int state_find(const char *root, const char *id, struct state *out, struct failure *failure);
// The same, but that fails.
MUST_CHECK int state_open(const char *root, const char *id, struct state *out, struct failure *failure);
void state_close(struct state *state);
#define SCOPED_STATE __attribute__((cleanup(state_close)))
// Sorted.
MUST_CHECK int state_list(const char *root, struct strings *ids, struct failure *failure);

// Waits until no other command is changing the status, and keeps them out until the state is closed.
MUST_CHECK int state_lock(struct state *state, struct failure *failure);
// Writes the record, with this status.
MUST_CHECK int state_save(struct state *state, enum container_status status, struct failure *failure);
MUST_CHECK int state_keep_config(const struct state *state, const struct buffer *text,
				 struct failure *failure);
MUST_CHECK int state_load_config(const struct state *state, enum config_part part, struct config *out,
				 struct failure *failure);
MUST_CHECK int state_remove(const struct state *state, struct failure *failure);

// Makes this process the container's supervisor.
MUST_CHECK int state_claim(struct state *state, struct failure *failure);
// 0 if it has none.
pid_t state_supervisor(const struct state *state);
// A pidfd of it, or -ESRCH.
MUST_CHECK int state_open_supervisor(const struct state *state);

enum container_status state_status(const struct state *state);
const char *status_name(enum container_status status);
// As `state` prints it and hooks get it, as a new reference.
json_t *state_describe(const struct state *state);
