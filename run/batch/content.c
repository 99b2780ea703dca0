#include "run/batch/content.h"

#include <string.h>

// OpenSSL has base64 too, but loading it would slow every start of the command.
static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

static void base64_encode(struct buffer *out, const void *bytes, size_t size)
{
	const uint8_t *input = bytes;
	char *text = buffer_extend(out, (size + 2) / 3 * 4);
	for (size_t at = 0; text && at < size; at += 3) {
		size_t count = min_size(size - at, 3);
		uint32_t group = 0;
		for (size_t i = 0; i < count; i++)
			group |= (uint32_t)input[at + i] << (16 - 8 * i);
		for (size_t i = 0; i < 4; i++)
			*text++ = (char)(i <= count ? alphabet[group >> (18 - 6 * i) & 63] : '=');
	}
}

// Padding may be left out.
static bool base64_decode(struct buffer *out, const char *text, size_t length)
{
	for (int padding = length % 4 ? 0 : 2; padding > 0 && length > 0 && text[length - 1] == '=';
	     padding--)
		length--;
	uint32_t group = 0;
	unsigned bits = 0;
	for (size_t i = 0; i < length; i++) {
		const char *digit = text[i] ? strchr(alphabet, text[i]) : NULL;
		if (!digit)
			return false;
		group = group << 6 | (uint32_t)(digit - alphabet);
		bits += 6;
		if (bits >= 8) {
			bits -= 8;
			buffer_add_u8(out, (uint8_t)(group >> bits));
		}
	}
	return length % 4 != 1;
}

json_t *content_to_json(const void *bytes, size_t size)
{
	json_t *text = json_stringn(size ? bytes : "", size);
	if (text)
		return text;
	SCOPED_BUFFER struct buffer encoded = {0};
	base64_encode(&encoded, bytes, size);
	return encoded.failed ? NULL : json_pack("{ss%}", "base64", buffer_text(&encoded), encoded.length);
}

bool content_from_json(const json_t *value, struct buffer *out)
{
	if (json_is_string(value)) {
		buffer_add(out, json_string_value(value), json_string_length(value));
		return true;
	}
	const json_t *encoded = json_object_get(value, "base64");
	if (json_object_size(value) != 1 || !json_is_string(encoded))
		return false;
	// The base64 command breaks its lines.
	SCOPED_BUFFER struct buffer digits = {0};
	const char *text = json_string_value(encoded);
	for (size_t i = 0; i < json_string_length(encoded); i++)
		if (text[i] != '\n' && text[i] != '\r')
			buffer_add(&digits, &text[i], 1);
	out->failed |= digits.failed;
	return base64_decode(out, buffer_text(&digits), digits.length);
}
