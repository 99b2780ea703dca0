#include "base/cursor.h"

#include <string.h>

const void *cursor_take(struct cursor *cursor, size_t size)
{
	if (cursor->failed || size > cursor->left) {
		cursor->failed = true;
		return NULL;
	}
	const uint8_t *taken = cursor->at;
	if (size)
		cursor->at += size;
	cursor->left -= size;
	return taken;
}

void cursor_copy(struct cursor *cursor, void *out, size_t size)
{
	const void *taken = cursor_take(cursor, size);
	if (taken)
		memcpy(out, taken, size);
	else
		memset(out, 0, size);
}

uint8_t cursor_u8(struct cursor *cursor)
{
	uint8_t value;
	cursor_copy(cursor, &value, sizeof value);
	return value;
}

uint16_t cursor_u16(struct cursor *cursor)
{
	uint16_t value;
	cursor_copy(cursor, &value, sizeof value);
	return value;
}

uint32_t cursor_u32(struct cursor *cursor)
{
	uint32_t value;
	cursor_copy(cursor, &value, sizeof value);
	return value;
}

uint64_t cursor_u64(struct cursor *cursor)
{
	uint64_t value;
	cursor_copy(cursor, &value, sizeof value);
	return value;
}

struct cursor cursor_blob(struct cursor *cursor)
{
	size_t size = cursor_u32(cursor);
	const void *data = cursor_take(cursor, size);
	return cursor->failed ? (struct cursor){.failed = true} : cursor_over(data, size);
}

const char *cursor_string(struct cursor *cursor)
{
	struct cursor blob = cursor_blob(cursor);
	const char *text = (const char *)blob.at;
	if (blob.left == 0 || strnlen(text, blob.left) != blob.left - 1) {
		cursor->failed = true;
		return "";
	}
	return text;
}
