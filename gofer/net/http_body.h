// Follows the body of an HTTP/1 message as it streams by, to find its end. Zeroed means there is no body.
#pragma once

#include "gofer/net/http_head.h"

// Of the line before a chunk, and of all the trailers together.
#define HTTP_CHUNK_LINE_MAX (8 * KIB)

struct http_body {
	enum {
		BODY_DONE,
		BODY_COUNTED,
		BODY_UNTIL_CLOSE,
		BODY_CHUNK_SIZE,
		BODY_CHUNK_DATA,
		BODY_CHUNK_END,
		BODY_TRAILERS,
	} state;
	uint64_t left;
};

// False if the head can be read as giving more than one length.
MUST_CHECK bool http_body_start(struct http_body *body, const struct http_head *head, bool is_request);
// Whether a field has a say in where a message ends or whom it is for.
bool http_field_is_structural(struct span name);

enum body_piece {
	PIECE_INCOMPLETE,
	PIECE_MALFORMED,
	PIECE_DATA,
	PIECE_FRAME,      // what stands before or after a chunk's data
	PIECE_LAST_CHUNK, // the line that ends the data
	PIECE_TRAILER,    // a line after that, the empty one included
};

// Says what `input` starts with, and steps past that. Only for a body that is not done.
enum body_piece http_body_next(struct http_body *body, struct span input, struct span *piece);
