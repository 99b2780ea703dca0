// /dev: the few devices that programs expect, all of them the Sentry's own. No host device is ever opened.
#pragma once

#include "sentry/vfs/inode.h"

// Gives a reference to the root, to be mounted with MOUNT_DEVICES. It has empty folders for the mounts of
// pts, shm and mqueue.
MUST_CHECK int dev_filesystem_create(struct inode **out);
// Makes the same names in a scratch folder, to which a container may then add.
MUST_CHECK int dev_fill_folder(const char *at);
