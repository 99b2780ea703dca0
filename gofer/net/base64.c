#include "gofer/net/base64.h"

#include <openssl/evp.h>

void base64_encode(struct span bytes, struct buffer *out)
{
	unsigned char *room = buffer_extend(out, (bytes.length + 2) / 3 * 4);
	if (room)
		EVP_EncodeBlock(room, (const unsigned char *)bytes.at, (int)bytes.length);
}

bool base64_decode(struct span text, struct buffer *out)
{
	size_t size = text.length / 4 * 3;
	unsigned char *room = size && text.length % 4 == 0 ? buffer_extend(out, size) : NULL;
	if (!room || EVP_DecodeBlock(room, (const unsigned char *)text.at, (int)text.length) != (int)size)
		return false;
	size_t padding = (text.at[text.length - 1] == '=') + (text.at[text.length - 2] == '=');
	buffer_truncate(out, out->length - padding);
	return true;
}
