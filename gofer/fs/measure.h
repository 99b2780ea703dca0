// Measuring stubs where the file gofer cannot see them, as in a virtual machine.
#pragma once

#include <sys/types.h>

// Answers FS_MEASURE alone, on a WIRE_SOCKET, for the processes of this process group. Gives what wire_serve
// does.
int fs_measure_serve(int fd, pid_t sentry_group);
