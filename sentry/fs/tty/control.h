// What sessions need of their controlling terminal. The terminal itself keeps its session and its foreground
// group. Nothing here sleeps.
#pragma once

#include <sys/types.h>

struct task;
struct tty;

// Call it when a session's leader exits: the foreground group gets SIGHUP and SIGCONT, and the session loses
// its terminal.
void tty_leader_exited(struct task *leader);
