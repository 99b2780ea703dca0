// /dev/pts: a node for each terminal.
#pragma once

#include "sentry/vfs/inode.h"

// Gives a reference to the root, to be mounted at /dev/pts with MOUNT_DEVICES.
MUST_CHECK int pts_filesystem_create(struct inode **out);
