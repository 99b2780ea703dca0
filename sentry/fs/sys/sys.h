// /sys, made from the Sentry's own state. Nothing in it comes from the host's /sys.
#pragma once

#include "sentry/vfs/inode.h"

// Gives a reference to the root, for mount_add.
MUST_CHECK int sys_filesystem_create(struct inode **out);
