// Host threads with small stacks, for work that blocks.
#pragma once

#include <pthread.h>

#include "base/macros.h"

// It is detached unless it is to be `joined`. 0 or a negative errno.
MUST_CHECK int thread_start(void *(*body)(void *), void *argument, pthread_t *joined);
// Keeps the calling thread on this CPU. The number is untrusted, and failure costs only speed.
void thread_pin(int cpu);
