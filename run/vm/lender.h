// Keeps one of the caller's descriptors on the host, and does to it what the guest's Sentry asks
// (sentry/fs/host/lent.h). The guest can do no more to it than a Sentry on the host could.
#pragma once

#include "base/macros.h"

// Takes over `fd`, and serves it on a thread, since a file or a terminal may make that wait. Gives the socket
// to ask on, or a negative errno. The descriptor is closed when that socket is.
MUST_CHECK int lender_start(int fd);
// What that thread does. Closes neither.
void lender_serve(int fd, int channel);
