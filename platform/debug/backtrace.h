// Backtraces on stderr, from a signal handler, in a process that can no longer open a file.
#pragma once

// Maps the program's own file for its symbols. Nothing is read until a backtrace needs it.
void backtrace_prepare(void);
// For a program that is always stripped: preparing then does nothing.
void backtrace_do_without_names(void);

// From where a signal interrupted the thread (a handler's third argument), or from here if that is NULL. Each
// frame ends with a file and an offset, which addr2line turns into a line.
void backtrace_print(void *interrupted);
