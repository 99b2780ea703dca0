#include "gofer/net/client_hello.h"

#include "base/cursor.h"

#define RECORD_MAX (16 * KIB)
#define CLIENT_HELLO 1
#define MESSAGE_HEADER_SIZE 4
#define VERSION_AND_RANDOM_SIZE 34
#define SERVER_NAME_EXTENSION 0
#define HOST_NAME_TYPE 0

static size_t take_number(struct cursor *cursor, size_t size)
{
	size_t number = 0;
	while (size--)
		number = number << 8 | cursor_u8(cursor);
	return number;
}

// What follows a length of `size` bytes.
static struct cursor take_vector(struct cursor *cursor, size_t size)
{
	size_t length = take_number(cursor, size);
	const void *data = cursor_take(cursor, length);
	return cursor->failed ? (struct cursor){.failed = true} : cursor_over(data, length);
}

static bool read_server_name(struct cursor extension, struct hostname *name)
{
	struct cursor list = take_vector(&extension, 2);
	uint8_t type = cursor_u8(&list);
	struct cursor text = take_vector(&list, 2);
	return cursor_finished(&extension) && cursor_finished(&list) && type == HOST_NAME_TYPE &&
	       hostname_parse((const char *)text.at, text.left, name);
}

static enum hello_result read_body(struct cursor body, struct hostname *name)
{
	cursor_take(&body, VERSION_AND_RANDOM_SIZE);
	take_vector(&body, 1); // the session
	take_vector(&body, 2); // the ciphers
	take_vector(&body, 1); // the compression methods
	if (cursor_finished(&body))
		return HELLO_UNNAMED;

	enum hello_result result = HELLO_UNNAMED;
	struct cursor extensions = take_vector(&body, 2);
	while (extensions.left && !extensions.failed) {
		size_t type = take_number(&extensions, 2);
		struct cursor extension = take_vector(&extensions, 2);
		if (type != SERVER_NAME_EXTENSION)
			continue;
		if (result == HELLO_NAMED || !read_server_name(extension, name))
			return HELLO_MALFORMED;
		result = HELLO_NAMED;
	}
	return cursor_finished(&body) && cursor_finished(&extensions) ? result : HELLO_MALFORMED;
}

static enum hello_result read_message(const struct buffer *message, struct hostname *name)
{
	struct cursor cursor = cursor_over(message->data, message->length);
	uint8_t type = cursor_u8(&cursor);
	size_t length = take_number(&cursor, MESSAGE_HEADER_SIZE - 1);
	if (message->failed || type != CLIENT_HELLO)
		return HELLO_MALFORMED;
	if (cursor.failed)
		return HELLO_INCOMPLETE;
	// More in the same record could be a second hello, for another name.
	if (length > CLIENT_HELLO_MAX || cursor.left > length)
		return HELLO_MALFORMED;
	return cursor.left < length ? HELLO_INCOMPLETE : read_body(cursor, name);
}

enum hello_result client_hello_parse(struct span input, struct hostname *name)
{
	SCOPED_BUFFER struct buffer message = {0};
	struct cursor records = cursor_over(input.at, min_size(input.length, CLIENT_HELLO_MAX));
	enum hello_result result = HELLO_INCOMPLETE;
	while (result == HELLO_INCOMPLETE) {
		uint8_t type = cursor_u8(&records);
		size_t version = take_number(&records, 2), length = take_number(&records, 2);
		if (!records.failed && (type != TLS_HANDSHAKE_RECORD || version >> 8 != TLS_MAJOR_VERSION ||
					length == 0 || length > RECORD_MAX))
			return HELLO_MALFORMED;
		const void *fragment = cursor_take(&records, length);
		if (records.failed)
			return input.length < CLIENT_HELLO_MAX ? HELLO_INCOMPLETE : HELLO_MALFORMED;
		buffer_add(&message, fragment, length);
		result = read_message(&message, name);
	}
	return result;
}
