// waitid on a pidfd, which Linux has had for longer than glibc has named it.
#pragma once

#include <sys/wait.h>

#if !__GLIBC_PREREQ(2, 36)
#define P_PIDFD ((idtype_t)3)
#endif
