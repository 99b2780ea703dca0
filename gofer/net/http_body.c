#include "gofer/net/http_body.h"

#include <ctype.h>

#include "base/decimal.h"

#define CHUNK_SIZE_DIGITS 15

bool http_field_is_structural(struct span name)
{
	return span_is(name, "Content-Length") || span_is(name, "Transfer-Encoding") || span_is(name, "Host");
}

static bool has_lookalike(const struct http_head *head)
{
	for (size_t i = 0; i < head->field_count; i++) {
		struct span name = head->fields[i].name;
		if (!http_field_is_structural(name) && (http_name_resembles(name, "Content-Length") ||
							http_name_resembles(name, "Transfer-Encoding")))
			return true;
	}
	return false;
}

bool http_body_start(struct http_body *body, const struct http_head *head, bool is_request)
{
	struct span length, encoding;
	size_t lengths = http_find_field(head, "Content-Length", &length);
	size_t encodings = http_find_field(head, "Transfer-Encoding", &encoding);
	*body = (struct http_body){is_request ? BODY_DONE : BODY_UNTIL_CLOSE, 0};
	if (lengths + encodings > 1 || (is_request && has_lookalike(head)))
		return false;
	if (encodings) {
		body->state = BODY_CHUNK_SIZE;
		return span_is(encoding, "chunked") && !(is_request && head->is_old);
	}
	if (!lengths)
		return true;
	if (!decimal_parse(length.at, length.length, INT64_MAX, &body->left))
		return false;
	body->state = body->left ? BODY_COUNTED : BODY_DONE;
	return true;
}

static enum body_piece read_chunk_size(struct http_body *body, struct span line)
{
	struct span digits = span_take_until(&line, ";");
	if (digits.length == 0 || digits.length > CHUNK_SIZE_DIGITS)
		return PIECE_MALFORMED;
	// An open quote in an extension makes some servers read on past the end of the line.
	bool is_quoted = false;
	for (size_t i = 0; i < line.length; i++)
		is_quoted ^= line.at[i] == '"';
	if (is_quoted || memchr(line.at, '\\', line.length))
		return PIECE_MALFORMED;
	for (size_t i = 0; i < digits.length; i++) {
		int digit = tolower((unsigned char)digits.at[i]);
		if (!isxdigit(digit))
			return PIECE_MALFORMED;
		body->left = body->left << 4 | (unsigned)(isdigit(digit) ? digit - '0' : digit - 'a' + 10);
	}
	if (body->left) {
		body->state = BODY_CHUNK_DATA;
		return PIECE_FRAME;
	}
	*body = (struct http_body){BODY_TRAILERS, HTTP_CHUNK_LINE_MAX};
	return PIECE_LAST_CHUNK;
}

static enum body_piece read_trailer(struct http_body *body, struct span line)
{
	struct http_field field;
	if (line.length == 0)
		body->state = BODY_DONE;
	else if (line.length > body->left || !http_parse_field(line, &field) ||
		 http_field_is_structural(field.name))
		return PIECE_MALFORMED;
	body->left -= line.length;
	return PIECE_TRAILER;
}

static enum body_piece read_line(struct http_body *body, struct span input, struct span *piece)
{
	struct span rest = {input.at, min_size(input.length, HTTP_CHUNK_LINE_MAX)}, line;
	if (body->state == BODY_CHUNK_END && input.at[0] != '\r')
		return PIECE_MALFORMED;
	enum http_parse_result result = http_take_line(&rest, true, &line);
	if (result != HTTP_PARSED)
		return result == HTTP_INCOMPLETE && input.length < HTTP_CHUNK_LINE_MAX ? PIECE_INCOMPLETE
										       : PIECE_MALFORMED;
	*piece = (struct span){input.at, (size_t)(rest.at - input.at)};
	if (body->state == BODY_CHUNK_SIZE)
		return read_chunk_size(body, line);
	if (body->state == BODY_TRAILERS)
		return read_trailer(body, line);
	body->state = BODY_CHUNK_SIZE;
	return PIECE_FRAME;
}

enum body_piece http_body_next(struct http_body *body, struct span input, struct span *piece)
{
	if (input.length == 0)
		return PIECE_INCOMPLETE;
	*piece = input;
	if (body->state == BODY_UNTIL_CLOSE)
		return PIECE_DATA;
	if (body->state != BODY_COUNTED && body->state != BODY_CHUNK_DATA)
		return read_line(body, input, piece);
	piece->length = min_size(input.length, body->left);
	body->left -= piece->length;
	if (body->left == 0)
		body->state = body->state == BODY_COUNTED ? BODY_DONE : BODY_CHUNK_END;
	return PIECE_DATA;
}
