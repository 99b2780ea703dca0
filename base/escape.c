#include "base/escape.h"

#include <stdio.h>
#include <string.h>

size_t utf8_decode(const void *text, size_t length, uint32_t *character)
{
	static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
	const uint8_t *bytes = text;
	if (length == 0)
		return 0;
	if (bytes[0] < 0x80) {
		*character = bytes[0];
		return 1;
	}
	size_t size = bytes[0] >= 0xf8   ? 0
		      : bytes[0] >= 0xf0 ? 4
		      : bytes[0] >= 0xe0 ? 3
		      : bytes[0] >= 0xc0 ? 2
					 : 0;
	if (size == 0 || size > length)
		return 0;
	uint32_t value = bytes[0] & (0x7fU >> size);
	for (size_t i = 1; i < size; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		value = value << 6 | (bytes[i] & 0x3f);
	}
	if (value < smallest[size] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
		return 0;
	*character = value;
	return size;
}

// Controls beyond ASCII, and characters that reorder or break a line or take no room in it.
static bool is_invisible(uint32_t character)
{
	static const uint32_t ranges[][2] = {
		{0x80, 0x9f},     {0xad, 0xad},     {0x61c, 0x61c},   {0x180e, 0x180e}, {0x200b, 0x200f},
		{0x2028, 0x202e}, {0x2060, 0x206f}, {0xfeff, 0xfeff}, {0xfff9, 0xfffb}, {0xe0000, 0xe007f},
	};
	for (size_t i = 0; i < ARRAY_SIZE(ranges); i++)
		if (character >= ranges[i][0] && character <= ranges[i][1])
			return true;
	return false;
}

// What one character of the input becomes.
struct piece {
	char text[12];
	size_t consumed;
};

static struct piece next_piece(const uint8_t *text, size_t length, bool quoted)
{
	uint32_t character = 0;
	size_t size = utf8_decode(text, length, &character);
	struct piece piece = {.consumed = size ? size : 1};
	if (character == '\n' || character == '\t' || character == '\r')
		snprintf(piece.text, sizeof(piece.text), "\\%c",
			 character == '\n'   ? 'n'
			 : character == '\t' ? 't'
					     : 'r');
	else if (character < 0x20 || character == 0x7f)
		snprintf(piece.text, sizeof(piece.text), "\\x%02x", text[0]);
	else if (character == '\\' || (quoted && character == '"'))
		snprintf(piece.text, sizeof(piece.text), "\\%c", text[0]);
	else if (is_invisible(character))
		snprintf(piece.text, sizeof(piece.text), character > 0xffff ? "\\U%08x" : "\\u%04x",
			 character);
	else
		memcpy(piece.text, text, size);
	return piece;
}

static void add_pieces(struct buffer *out, const uint8_t *text, size_t length, bool quoted)
{
	for (size_t done = 0; done < length;) {
		struct piece piece = next_piece(text + done, length - done, quoted);
		buffer_add_text(out, piece.text);
		done += piece.consumed;
	}
}

void escape_add(struct buffer *out, const void *text, size_t length)
{
	add_pieces(out, text, length, false);
}

void escape_add_quoted(struct buffer *out, const void *text, size_t length)
{
	buffer_add_text(out, "\"");
	add_pieces(out, text, length, true);
	buffer_add_text(out, "\"");
}

struct escaped escaped(const char *text)
{
	static const char ellipsis[] = "...";
	struct escaped result = {0};
	size_t length = strlen(text);
	size_t used = 0;
	for (size_t done = 0; done < length;) {
		struct piece piece = next_piece((const uint8_t *)text + done, length - done, false);
		size_t size = strlen(piece.text);
		if (used + size + sizeof(ellipsis) > sizeof(result.text)) {
			memcpy(result.text + used, ellipsis, sizeof(ellipsis));
			break;
		}
		memcpy(result.text + used, piece.text, size);
		used += size;
		done += piece.consumed;
	}
	return result;
}
