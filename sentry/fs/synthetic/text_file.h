// An open file of a synthetic tree. It keeps the text that it made, so that reads in pieces fit together.
#pragma once

#include "sentry/fs/synthetic/tree.h"

MUST_CHECK int text_file_open(const struct query *query, int flags, struct file **out);
// Fits file_ops.seek, for a file whose size is not known.
off_t seek_without_end(struct file *file, struct task *task, off_t offset, int whence);
// Adds `text`, with each byte of `special` as a backslash and three octal digits.
void text_add_escaped(struct buffer *out, const struct buffer *text, const char *special);
