// Assertions about descriptors that carry bytes, and about the children at their other ends.
#pragma once

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include <cmocka.h>

#define assert_refused(call, error) \
	do { \
		assert_int_equal((call), -1); \
		assert_int_equal(errno, (error)); \
	} while (0)

void send_text(int fd, const char *text);
// One read gives exactly this.
void expect_read(int fd, const char *text);
// However many reads it takes give this.
void expect_stream(int fd, const char *text);
// What poll reports now, of everything but the *NORM bits.
int events_now(int fd);

// Reads a whole file into a buffer that the next call overwrites.
const char *file_text(const char *format, ...) __attribute__((format(printf, 1, 2)));
// Until /proc shows the process in that state.
void await_state(pid_t pid, char state);
void expect_exit(pid_t child, int code);
