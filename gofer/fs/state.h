// What a reply over a byte stream says of an open file, by which the Sentry knows how long the bytes that it
// keeps stay true.
#pragma once

#include "gofer/fs/io.h"

// Before the file is used, and after.
MUST_CHECK int state_begin(int fd, struct fs_state *state);
MUST_CHECK int state_end(int fd, struct fs_state *state);
// Adds what follows the handle in the reply to an FS_OPEN.
MUST_CHECK int state_add_opened(int fd, bool with_start, struct buffer *reply);
