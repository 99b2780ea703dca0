// Sizes, durations and counts, as policy files and flags spell them. Each also takes "unlimited".
#pragma once

#include "base/failure.h"

#define UNLIMITED UINT64_MAX

// "512M", "1.5 GiB", "2gb" or "100B", in powers of 1024. A bare number counts bytes, if it is allowed.
MUST_CHECK int size_parse(const char *text, bool allow_bare, uint64_t *bytes, struct failure *failure);
// "500ms", "90s", "5m", "1h", or a bare number of seconds.
MUST_CHECK int duration_parse(const char *text, uint64_t *nanoseconds, struct failure *failure);
MUST_CHECK int count_parse(const char *text, uint64_t *count, struct failure *failure);
// A bare number that may have a fraction, such as "0.5".
MUST_CHECK int thousandths_parse(const char *text, uint64_t *thousandths, struct failure *failure);

// In the largest unit that loses nothing. The text lasts until the end of the statement.
struct quantity_text {
	char text[32];
};

struct quantity_text size_text(uint64_t bytes);
struct quantity_text duration_text(uint64_t nanoseconds);
