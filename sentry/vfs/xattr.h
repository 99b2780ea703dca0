// Extended attributes: who may touch which namespace, as on a kernel built without ACLs. Each function may
// sleep.
#pragma once

#include "sentry/vfs/path.h"

MUST_CHECK int xattr_get(struct task *task, const struct path *path, const char *name, struct buffer *value);
// Names that each end in a NUL.
MUST_CHECK int xattr_list(struct task *task, const struct path *path, struct buffer *names);
// A NULL `value` removes the attribute. `flags` are XATTR_CREATE and XATTR_REPLACE.
MUST_CHECK int xattr_set(struct task *task, const struct path *path, const char *name, const void *value,
			 size_t size, int flags);
