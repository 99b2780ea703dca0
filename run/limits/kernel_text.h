// The host's small text files, under /proc and /sys.
#pragma once

#include <sys/types.h>

#include "base/macros.h"

struct kernel_text {
	char text[8 * KIB];
};

// `path` is relative to `folder`, as for openat. On failure the text is empty.
bool kernel_text_read(int folder, const char *path, struct kernel_text *out);
// The file must exist. 0 or a negative errno.
PRINTF_LIKE(3, 4) int kernel_text_write(int folder, const char *path, const char *format, ...);
// The number after `label` at the start of a line; 0 if there is none.
uint64_t kernel_text_number(const struct kernel_text *text, const char *label);

// /proc/PID/NAME. It lasts until the end of the statement.
struct process_path {
	char text[48];
};

struct process_path process_path(pid_t pid, const char *name);
