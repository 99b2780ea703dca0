// One helper process and its process group, which it leads and cannot leave.
//
// The group hangs on a lifeline: a pipe whose two ends are both armed to send it SIGKILL, and both held by
// the supervisor alone. However the supervisor ends, one end closes first and the other fires, and no helper
// has a descriptor with which to disarm it. The kernel remembers the group itself, not its number, so no
// signal from here can reach a stranger.
#pragma once

#include <sys/types.h>

#include "run/helper/spawn.h"

struct child {
	const char *name;
	pid_t pid; // 0 if it was not started, or has been reaped
	int pidfd;
	int control;
	int lifeline[2];
	int status; // as wait gives it, once reaped
};

static inline struct child child_named(const char *name)
{
	return (struct child){name, .pidfd = -1, .control = -1, .lifeline = {-1, -1}};
}

// The libexec folder that belongs to this program, or NULL. The caller frees it.
char *child_find_folder(void);
// Starts `folder`/NAME, as spawn_helper does. The child waits for its launch message, and ends by itself if
// none comes.
MUST_CHECK int child_start(struct child *child, const char *folder, const int descriptors[HELPER_FD_COUNT],
			   enum spawn_place place);
// The rest of that, for one whose `pid` and `control` have come about in another way.
MUST_CHECK int child_adopt(struct child *child);
// Each does nothing to a child that is not there.
void child_signal_group(const struct child *child, int signal);
void child_kill_group(struct child *child);
// Whether it has ended, waiting up to `milliseconds` for that.
bool child_has_ended(const struct child *child, int milliseconds);
// Kills the group, waits for those of it that are ours to wait for, and closes everything.
void child_finish(struct child *child);
