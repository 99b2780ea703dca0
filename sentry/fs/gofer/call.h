// Calls to the file gofer. A call names files by their path in the name cache, so that path must stay true
// until the answer comes: a rename waits for the calls under way in its grant, and later ones wait for it.
#pragma once

#include "gofer/fs/protocol.h"
#include "gofer/wire/client.h"
#include "sentry/vfs/dentry.h"

// One mounted grant.
struct gofer_grant {
	struct filesystem filesystem;
	uint32_t index;
	bool writable, is_single_file, is_staged;
	unsigned calls_under_way;
	struct fiber *renamer; // holds `renaming`
	struct fiber_mutex renaming;
};

struct gofer_call {
	struct wire_call wire;
	nanos asked_at;
	int error; // from building the request
	struct gofer_grant *grant;
	bool is_change;  // watchers may hear of it
	size_t released; // how many handles the request gives up
};

MUST_CHECK int gofer_calls_start(int fd, enum wire_transport transport);
bool gofer_is_on_stream(void);

// `grant` is that of the names to come, or NULL if there are none. Sleeps; but nothing may sleep between this
// and gofer_call_run, which must follow.
struct gofer_call gofer_call_begin(enum fs_operation operation, struct gofer_grant *grant);
// Adds the name of `dentry`, or of `leaf` in it unless that is empty. The call fails if the name was removed.
void gofer_call_add_name(struct gofer_call *call, const struct dentry *dentry, struct name leaf);
// Gives the reply's code. Sleeps.
MUST_CHECK int gofer_call_run(struct gofer_call *call);
// The same, for a reply that starts with attributes.
MUST_CHECK int gofer_call_run_for_attributes(struct gofer_call *call, struct fs_attributes *out);
// Fails the reply if they are those of no possible file.
void gofer_call_read_attributes(struct gofer_call *call, struct fs_attributes *out);
void gofer_call_read_state(struct gofer_call *call, struct fs_state *out);
void gofer_call_release(struct gofer_call *call);
#define SCOPED_GOFER_CALL __attribute__((cleanup(gofer_call_release)))

#define NO_LEAF ((struct name){"", 0})

// The gofer hears of it with the next call, or soon if it holds all open files. Takes 0.
void gofer_release_handle(uint64_t handle);
