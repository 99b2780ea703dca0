// The real Sentry on a thread of the fuzzer's, over the fake platform. It has no gofer, so nothing that it is
// asked to do reaches a host file or the network. Its files are /dev, /proc and a scratch /tmp.
#pragma once

#include "base/macros.h"

// A sound program, there at the start of every run.
#define KERNEL_TINY_PROGRAM "/tmp/tiny"

// Executes these bytes as a program, with /tmp as its current folder. Returns when every task has ended, or
// has been killed for sleeping. /tmp is then emptied; IPC objects and mounts' own attributes last.
void kernel_run(const void *program, size_t size, bool as_root);
