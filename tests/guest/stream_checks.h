// Assertions about descriptors that carry bytes.
#pragma once

#include "tests/guest/expect.h"

void write_text(int fd, const char *text);
// One read gives exactly this.
void expect_read(int fd, const char *text);
// However many reads it takes give this.
void expect_stream(int fd, const char *text);
// What poll reports now, of everything but the *NORM bits.
int readiness_of(int fd);

// Reads a whole file into a buffer that the next call overwrites.
const char *file_text(const char *format, ...) __attribute__((format(printf, 1, 2)));
