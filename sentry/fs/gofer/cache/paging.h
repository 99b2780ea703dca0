// Moving bytes between the host and the pages of a content, whose lock the caller holds. `file` is open for
// reading, or for a write-back also for writing. All of these sleep.
#pragma once

#include "sentry/fs/gofer/cache/content.h"

// Makes the range present, and storable too if asked.
MUST_CHECK int paging_fill(struct host_file *file, struct range range, bool for_stores);
// If the pages are stale, reads all that is present again.
MUST_CHECK int paging_catch_up(struct host_file *file);
MUST_CHECK int paging_write_back(struct host_file *file, struct range range);
