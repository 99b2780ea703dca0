#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/checked.h"

static bool reserve(struct buffer *buffer, size_t size)
{
	size_t needed;
	if (add_overflows(buffer->length + 1, size, &needed))
		return false;
	if (needed <= buffer->capacity)
		return true;
	size_t capacity = max_size(max_size(needed, 256), buffer->capacity * 2);
	char *data = mem_resize(buffer->data, capacity);
	if (!data)
		return false;
	buffer->data = data;
	buffer->capacity = capacity;
	return true;
}

void *buffer_extend(struct buffer *buffer, size_t size)
{
	if (buffer->failed || !reserve(buffer, size)) {
		buffer->failed = true;
		return NULL;
	}
	char *room = buffer->data + buffer->length;
	buffer->length += size;
	room[size] = '\0';
	return room;
}

void buffer_add(struct buffer *buffer, const void *data, size_t size)
{
	void *room = buffer_extend(buffer, size);
	if (room && size)
		memcpy(room, data, size);
}

void buffer_add_text(struct buffer *buffer, const char *text)
{
	buffer_add(buffer, text, strlen(text));
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	int length = vsnprintf(NULL, 0, format, arguments);
	va_end(arguments);
	char *room = buffer_extend(buffer, length < 0 ? SIZE_MAX : (size_t)length);
	if (!room)
		return;
	va_start(arguments, format);
	vsnprintf(room, (size_t)length + 1, format, arguments);
	va_end(arguments);
}

void buffer_add_u8(struct buffer *buffer, uint8_t value)
{
	buffer_add(buffer, &value, sizeof value);
}

void buffer_add_u16(struct buffer *buffer, uint16_t value)
{
	buffer_add(buffer, &value, sizeof value);
}

void buffer_add_u32(struct buffer *buffer, uint32_t value)
{
	buffer_add(buffer, &value, sizeof value);
}

void buffer_add_u64(struct buffer *buffer, uint64_t value)
{
	buffer_add(buffer, &value, sizeof value);
}

void buffer_add_blob(struct buffer *buffer, const void *data, size_t size)
{
	buffer->failed |= size > UINT32_MAX;
	buffer_add_u32(buffer, (uint32_t)size);
	buffer_add(buffer, data, size);
}

void buffer_add_string(struct buffer *buffer, const char *text)
{
	buffer_add_blob(buffer, text, strlen(text) + 1);
}

const char *buffer_text(const struct buffer *buffer)
{
	return buffer->data ? buffer->data : "";
}

bool buffer_equal(const struct buffer *a, const struct buffer *b)
{
	return !a->failed && !b->failed && a->length == b->length &&
	       memcmp(buffer_text(a), buffer_text(b), a->length) == 0;
}

void buffer_truncate(struct buffer *buffer, size_t length)
{
	if (length >= buffer->length)
		return;
	buffer->length = length;
	buffer->data[length] = '\0';
}

void buffer_reset(struct buffer *buffer)
{
	buffer_truncate(buffer, 0);
	buffer->failed = false;
}

void buffer_free(struct buffer *buffer)
{
	mem_free(buffer->data);
	*buffer = (struct buffer){0};
}
