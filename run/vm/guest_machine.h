// In the guest: brings the bare machine to where a Sentry can run. Each gives up with a line on the console
// if it fails.
#pragma once

#include "platform/vm/vmm.h"

// An empty one, with the memory controller.
#define GUEST_CGROUP "/cgroup/sandbox"

// Mounts, drivers, and the kernel's settings.
void guest_machine_prepare(void);
// Waits until the port is there and the host is at its other end. It blocks.
int guest_machine_open_port(enum machine_port port);
