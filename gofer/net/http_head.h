// Parses the head of an HTTP/1 message where it lies. A request must keep to the letter of the standard,
// since the server must not read it otherwise than we do. A reply may have bare line feeds and folded lines.
#pragma once

#include "gofer/net/span.h"

#define HTTP_HEAD_MAX (64 * KIB)
#define HTTP_FIELDS_MAX 256
#define HTTP_METHOD_MAX 31

struct http_field {
	struct span name; // empty for the continuation of a folded line
	struct span value;
	struct span line; // with its end
};

struct http_head {
	size_t size; // of all of it, with the empty line
	struct span first_line;
	bool is_old; // HTTP/1.0
	char method[HTTP_METHOD_MAX + 1];
	struct span target;
	unsigned status;
	struct http_field fields[HTTP_FIELDS_MAX];
	size_t field_count;
};

enum http_parse_result {
	HTTP_INCOMPLETE,
	HTTP_MALFORMED, // or too long; said as soon as it is certain
	HTTP_PARSED,
};

enum http_parse_result http_parse_request(struct span input, struct http_head *out);
enum http_parse_result http_parse_reply(struct span input, struct http_head *out);

// Some servers take an underscore for a dash, so this does too.
bool http_name_resembles(struct span name, const char *word);
// How many fields have this name. The value of the last goes to `value`, if there is one.
size_t http_find_field(const struct http_head *head, const char *name, struct span *value);

bool http_is_token_character(char character);
// Takes a line, which goes to `content` without its end. If `strictly`, it must end in CRLF and hold no
// control character but tabs.
enum http_parse_result http_take_line(struct span *input, bool strictly, struct span *content);
MUST_CHECK bool http_parse_field(struct span content, struct http_field *out);
