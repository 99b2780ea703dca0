// The arguments and the environment of an execve, as a stub sends them along if they are short. They are
// scattered, and the host would copy each page that a forked process still shares before it let us read it.
//
// Also compiled into the stub.
#pragma once

#include <stdint.h>

// Where context_peek finds them. No memory has this address.
#define PACKED_LISTS_ADDRESS (UINT64_C(1) << 63)

enum {
	MAX_PACKED_TEXT = 7000
};

struct packed_lists {
	uint32_t argument_count;
	char text[MAX_PACKED_TEXT]; // each string with its NUL, for as long as the whole is
} __attribute__((packed));
