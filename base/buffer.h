// A growing run of bytes, for text and for wire messages. A zeroed buffer is empty. A failure to grow sticks,
// so a writer checks `failed` once, at the end. The content is always followed by a NUL.
#pragma once

#include "base/macros.h"

struct buffer {
	char *data; // NULL until something is added
	size_t length;
	size_t capacity;
	bool failed;
};

// Adds `size` bytes for the caller to fill; NULL on failure.
void *buffer_extend(struct buffer *buffer, size_t size);
void buffer_add(struct buffer *buffer, const void *data, size_t size);
void buffer_add_text(struct buffer *buffer, const char *text);
PRINTF_LIKE(2, 3) void buffer_printf(struct buffer *buffer, const char *format, ...);

// The encodings that base/cursor.h reads: integers in host order, and a 32-bit length before a blob or
// string.
void buffer_add_u8(struct buffer *buffer, uint8_t value);
void buffer_add_u16(struct buffer *buffer, uint16_t value);
void buffer_add_u32(struct buffer *buffer, uint32_t value);
void buffer_add_u64(struct buffer *buffer, uint64_t value);
void buffer_add_blob(struct buffer *buffer, const void *data, size_t size);
void buffer_add_string(struct buffer *buffer, const char *text);

// Never NULL.
const char *buffer_text(const struct buffer *buffer);
// False if either has failed.
bool buffer_equal(const struct buffer *a, const struct buffer *b);
void buffer_truncate(struct buffer *buffer, size_t length);
// Empties it and forgets a failure, but keeps the memory.
void buffer_reset(struct buffer *buffer);
void buffer_free(struct buffer *buffer);
#define SCOPED_BUFFER __attribute__((cleanup(buffer_free)))
