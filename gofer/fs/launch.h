// How the supervisor starts the file gofer. It executes sr-gofer with the two descriptors below, both made
// by wire_connect, and sends one launch message. The gofer opens the grants, locks itself down and serves
// the Sentry, whose first calls simply wait until then. If it cannot, it logs one line and exits with 125.
// It exits with 0 when the Sentry's connection closes.
#pragma once

#include <sys/types.h>

#include "gofer/wire/frame.h"

enum {
	GOFER_SUPERVISOR_FD = 3,
	GOFER_SENTRY_FD = 4,
};

#define GOFER_MAX_GRANTS 1024

// A host file or folder that may be reached. The Sentry names it by its index.
struct gofer_grant {
	const char *path; // absolute, with no symlink, "." or ".." in it, as realpath gives
	bool writable;
};

struct gofer_launch {
	enum wire_transport transport; // of GOFER_SENTRY_FD
	pid_t sentry_session;          // the only host session whose processes may be measured; 0 for none
	bool quiet;
	size_t grant_count;
	struct gofer_grant *grants;
};

// `fd` is the supervisor's end of GOFER_SUPERVISOR_FD. It waits for no answer.
MUST_CHECK int gofer_launch_send(int fd, const struct gofer_launch *launch);
// The paths point into `frame`. Free `grants` with mem_free.
MUST_CHECK int gofer_launch_receive(int fd, struct wire_frame *frame, struct gofer_launch *out);
