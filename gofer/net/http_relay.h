// Follows an HTTP/1 conversation in both directions: each request is checked before the server sees any of
// it, and each reply is paired with its request, so that a refusal comes in its turn and a switch of
// protocols only when the server has agreed. Bodies stream through. Zeroed but for `passage` means new.
#pragma once

#include "gofer/net/lane.h"
#include "gofer/net/mask.h"
#include "gofer/net/request.h"
#include "gofer/net/websocket.h"

struct http_relay {
	const struct passage *passage;
	bool over_tls;

	enum {
		REQUESTS_FLOWING,
		REQUESTS_AWAIT_SWITCH,
		REQUESTS_SWITCHED,
		REQUESTS_REFUSED,
	} requests;
	struct http_body request_body;
	uint64_t request_count;
	struct byte_queue unanswered; // the traits of each request
	struct buffer refusal;        // due once those are answered

	bool replies_are_opaque; // no longer HTTP
	struct http_body reply_body;
	bool makes_chunks;  // because masking may change the length
	bool is_last_reply; // likewise, for a peer that knows no chunks
	struct masker masker;
	struct websocket_frames frames;
};

// Does all that the lanes' input allows.
void http_relay_advance(struct http_relay *relay, struct lane *up, struct lane *down);
// Whether the next move is the workload's, in the middle of a head.
bool http_relay_awaits_head(const struct http_relay *relay, const struct lane *up);
// Answers the request that waits with a 502, instead of the server.
void http_relay_fail(struct http_relay *relay, const char *why);
void http_relay_free(struct http_relay *relay);
