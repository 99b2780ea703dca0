// Decides on the head of one HTTP request, and writes what the server is to get, or else the workload.
#pragma once

#include "gofer/net/http_body.h"
#include "gofer/net/passage.h"

enum http_status {
	STATUS_SWITCHING = 101,
	STATUS_OK = 200,
	STATUS_NO_CONTENT = 204,
	STATUS_REDIRECTION = 300,
	STATUS_NOT_MODIFIED = 304,
	STATUS_BAD_REQUEST = 400,
	STATUS_FORBIDDEN = 403,
	STATUS_BAD_GATEWAY = 502,
};

// What reading the reply needs to know of its request.
enum {
	REQUEST_IS_HEAD = 1 << 0,
	REQUEST_IS_OLD = 1 << 1, // HTTP/1.0
	REQUEST_UPGRADES = 1 << 2,
};

struct request {
	const struct passage *passage;
	bool over_tls;
	const struct http_head *head;
	// Found out by request_admit.
	struct http_body body;
	uint8_t traits;
};

// True, with the head for the server in `out`; or false, with a whole reply in `out`, once the denial has
// been reported. A failure sticks in `out`.
bool request_admit(struct request *request, struct buffer *out);

// Adds a reply of our own, which ends the connection.
void reply_write(enum http_status status, const char *text, bool without_body, struct buffer *out);
