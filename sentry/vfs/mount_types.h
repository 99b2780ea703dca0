// The types of the mounted file systems, by the names that Linux gives them.
#pragma once

#include "sentry/vfs/mount.h"

const char *mount_type(const struct mount *mount);
// Each type once, in the order of the mounts; NULL past the last.
const char *mount_type_at(size_t index);
