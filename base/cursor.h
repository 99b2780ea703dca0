// Reads untrusted bytes. A failure sticks and later reads give zeros, so a parser reads every field, checks
// once, and only then acts. Returned pointers point into the message.
#pragma once

#include "base/macros.h"

struct cursor {
	const uint8_t *at;
	size_t left;
	bool failed;
};

static inline struct cursor cursor_over(const void *data, size_t size)
{
	return (struct cursor){data, size, false};
}

// True if nothing failed and nothing is left over.
static inline bool cursor_finished(const struct cursor *cursor)
{
	return !cursor->failed && cursor->left == 0;
}

// NULL on failure.
const void *cursor_take(struct cursor *cursor, size_t size);
void cursor_copy(struct cursor *cursor, void *out, size_t size);
uint8_t cursor_u8(struct cursor *cursor);
uint16_t cursor_u16(struct cursor *cursor);
uint32_t cursor_u32(struct cursor *cursor);
uint64_t cursor_u64(struct cursor *cursor);
// What buffer_add_blob wrote; an empty, failed cursor on failure.
struct cursor cursor_blob(struct cursor *cursor);
// What buffer_add_string wrote; "" on failure, which a NUL inside it is.
const char *cursor_string(struct cursor *cursor);
