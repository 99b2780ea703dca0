// One-line messages on stderr, each written with a single call, and the end of a broken invariant.
#pragma once

#include "base/macros.h"

void log_set_quiet(bool quiet);
// Dropped when quiet.
PRINTF_LIKE(1, 2) void log_notice(const char *format, ...);
PRINTF_LIKE(1, 2) void log_error(const char *format, ...);
// Has each later error told to `listener` too, without its prefix and newline.
void log_copy_errors_to(void (*listener)(const char *text));
// Logs the error and exits with status 125: for a helper that lacks what it needs to start.
PRINTF_LIKE(1, 2) _Noreturn void give_up(const char *format, ...);
// Logs, then traps, so that the crash handler prints a backtrace.
PRINTF_LIKE(1, 2) _Noreturn void panic(const char *format, ...);

// Guards our own invariants, never input. Always compiled in.
#define ASSERT(condition) \
	(__builtin_expect(!!(condition), 1) ? (void)0 : panic("%s:%d: %s", __FILE__, __LINE__, #condition))
