// What the mappings of a content need when it is used in other ways. All of these sleep.
#pragma once

#include "sentry/fs/gofer/cache/content.h"

// For these two the caller holds the lock. They do nothing to a content that is not mapped.
// Makes a change by the host show, once it is known.
MUST_CHECK int mappings_catch_up(struct content *content);
MUST_CHECK int mappings_write_back(struct content *content, struct range range);

// Takes the lock to write the range back, and then has the host sync the file. An earlier write-back that
// failed is reported here, once.
MUST_CHECK int mappings_sync(struct host_file *file, struct range range, bool data_only);
