// Copies the bytes of one host file to another. Holes stay holes, so a huge, empty file cannot fill the disk.
#pragma once

#include <sys/types.h>

#include "base/macros.h"

// `to` is empty, and becomes `size` bytes long. If `from` shrinks meanwhile, that is -EIO unless it
// `may_shrink`, and then the rest is zeros. It moves the position of both.
MUST_CHECK int sparse_copy(int from, int to, off_t size, bool may_shrink);
