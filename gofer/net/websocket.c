#include "gofer/net/websocket.h"

#include "base/cursor.h"

#define HAS_KEY 0x80
#define KEY_SIZE 4
#define LENGTH_IN_TWO_BYTES 126
#define LENGTH_IN_EIGHT_BYTES 127

// With its header. 0 if that is unfinished.
static uint64_t measure_frame(struct span input)
{
	struct cursor header = cursor_over(input.at, input.length);
	cursor_u8(&header); // its type
	uint8_t second = cursor_u8(&header);
	uint64_t length = second & ~HAS_KEY;
	if (length >= LENGTH_IN_TWO_BYTES) {
		size_t size = length == LENGTH_IN_EIGHT_BYTES ? sizeof(uint64_t) : sizeof(uint16_t);
		for (length = 0; size; size--)
			length = length << 8 | cursor_u8(&header);
	}
	if (second & HAS_KEY)
		cursor_take(&header, KEY_SIZE);
	return header.failed ? 0 : input.length - header.left + min_size(length, INT64_MAX);
}

size_t websocket_take(struct websocket_frames *frames, struct span input, size_t wanted_back)
{
	for (size_t taken = 0;;) {
		struct span rest = span_from(input, taken);
		if (!frames->left)
			frames->left = measure_frame(rest);
		if (!frames->left)
			return taken;
		if (frames->left > rest.length) {
			size_t part = rest.length - min_size(rest.length, wanted_back);
			frames->left -= part;
			return taken + part;
		}
		taken += frames->left;
		frames->left = 0;
	}
}
