#include "gofer/net/http_relay.h"

#define UNANSWERED_MAX 64

// Too large for a stack, and never kept from one call to the next.
static struct http_head head;

// ---- Requests.

static void refuse_malformed(struct http_relay *relay, const char *why)
{
	passage_deny(relay->passage, "request", "network.allow", why);
	reply_write(STATUS_BAD_REQUEST, why, false, &relay->refusal);
	relay->requests = REQUESTS_REFUSED;
}

// Each of these two is true if it moved anything.
static bool read_request_head(struct http_relay *relay, struct lane *up)
{
	enum http_parse_result result = http_parse_request(span_of_queue(&up->input), &head);
	if (result == HTTP_MALFORMED)
		refuse_malformed(relay,
				 "network.allow lets only well-formed HTTP/1 with a head of up to 64 KiB "
				 "through here, and this is not that");
	if (result != HTTP_PARSED)
		return false;

	SCOPED_BUFFER struct buffer out = {0};
	struct request request = {relay->passage, relay->over_tls, .head = &head};
	if (!request_admit(&request, &out)) {
		span_add(&relay->refusal, span_of_buffer(&out));
		relay->requests = REQUESTS_REFUSED;
		return false;
	}
	lane_put_buffer(up, &out);
	byte_queue_drop(&up->input, head.size);
	up->failed |= byte_queue_add(&relay->unanswered, &request.traits, 1) < 0;
	relay->request_body = request.body;
	relay->request_count++;
	if (request.traits & REQUEST_UPGRADES)
		relay->requests = REQUESTS_AWAIT_SWITCH;
	return true;
}

// `start` is where in the output the part of this request begins that the server has not been sent.
static bool read_request_body(struct http_relay *relay, struct lane *up, size_t start)
{
	struct span piece;
	enum body_piece kind = http_body_next(&relay->request_body, span_of_queue(&up->input), &piece);
	if (kind == PIECE_MALFORMED) {
		// The server gets no more, and no answer of its own to this request is waited for.
		if (start != SIZE_MAX)
			byte_queue_truncate(&up->output, start);
		if (relay->unanswered.length)
			byte_queue_truncate(&relay->unanswered, relay->unanswered.length - 1);
		refuse_malformed(relay, "the chunks of the request are malformed");
	} else if (kind != PIECE_INCOMPLETE) {
		lane_pass(up, piece.length);
		return true;
	}
	return false;
}

static bool takes_head(const struct http_relay *relay)
{
	return relay->requests == REQUESTS_FLOWING && relay->request_body.state == BODY_DONE &&
	       relay->unanswered.length < UNANSWERED_MAX;
}

static bool takes_body(const struct http_relay *relay)
{
	return relay->requests != REQUESTS_REFUSED && relay->request_body.state != BODY_DONE;
}

static void advance_requests(struct http_relay *relay, struct lane *up)
{
	size_t start = SIZE_MAX;
	for (bool moved = true; moved && up->input.length && !up->failed;) {
		if (takes_head(relay))
			start = up->output.length;
		moved = takes_body(relay) ? read_request_body(relay, up, start)
					  : takes_head(relay) && read_request_head(relay, up);
	}
	if (relay->requests == REQUESTS_REFUSED)
		byte_queue_clear(&up->input);
	else if (takes_head(relay) || takes_body(relay))
		up->is_complete |= up->source_ended;
	else if (relay->requests == REQUESTS_SWITCHED)
		lane_open(up);
}

// ---- Replies.

static void put_masked(struct http_relay *relay, struct lane *down, struct span data, bool more_follows,
		       bool as_chunk)
{
	SCOPED_BUFFER struct buffer masked = {0};
	SCOPED_BUFFER struct buffer size = {0};
	masker_feed(&relay->masker, data, more_follows, &masked);
	if (as_chunk && masked.length) {
		buffer_printf(&size, "%zx\r\n", masked.length);
		buffer_add_text(&masked, "\r\n");
	}
	lane_put_buffer(down, &size);
	lane_put_buffer(down, &masked);
}

// Where masking may change the length of a counted body, it goes in chunks instead, or else until the end.
static void put_masked_head(struct http_relay *relay, struct lane *down, uint8_t traits)
{
	bool loses_length = !masker_start(&relay->masker) && relay->reply_body.state == BODY_COUNTED;
	bool gains_chunks = loses_length && !head.is_old && !(traits & REQUEST_IS_OLD);
	relay->makes_chunks = gains_chunks || relay->reply_body.state == BODY_CHUNK_SIZE;
	SCOPED_BUFFER struct buffer text = {0};
	span_add(&text, head.first_line);
	for (const struct http_field *field = head.fields; field < head.fields + head.field_count; field++)
		if (!loses_length || !(span_is(field->name, "Content-Length") ||
				       (span_is(field->name, "Connection") && !gains_chunks)))
			span_add(&text, field->line);
	if (loses_length)
		buffer_add_text(&text,
				gains_chunks ? "Transfer-Encoding: chunked\r\n" : "Connection: close\r\n");
	buffer_add_text(&text, "\r\n");
	relay->is_last_reply = loses_length && !gains_chunks;
	down->failed |= text.failed;
	put_masked(relay, down, span_of_buffer(&text), false, false);
	byte_queue_drop(&down->input, head.size);
}

// With no rule or secret at stake, what a server says is the workload's business.
static void meet_malformed_reply(struct http_relay *relay, struct lane *down)
{
	if (relay->passage->is_inspected) {
		byte_queue_clear(&down->input);
		http_relay_fail(relay, "the server's reply is malformed, or its length is ambiguous");
	} else {
		relay->replies_are_opaque = true;
	}
}

static void settle_switch(struct http_relay *relay, uint8_t traits)
{
	bool is_awaited = traits & REQUEST_UPGRADES && relay->requests == REQUESTS_AWAIT_SWITCH;
	if (is_awaited)
		relay->requests = head.status == STATUS_SWITCHING ? REQUESTS_SWITCHED : REQUESTS_FLOWING;
	relay->replies_are_opaque = head.status == STATUS_SWITCHING;
}

// Each of these two is true if it moved anything.
static bool read_reply_head(struct http_relay *relay, struct lane *down)
{
	enum http_parse_result result = http_parse_reply(span_of_queue(&down->input), &head);
	if (result == HTTP_INCOMPLETE && !down->source_ended)
		return false;
	uint8_t traits = (uint8_t)span_of_queue(&relay->unanswered).at[0];
	bool has_body = result == HTTP_PARSED && head.status >= STATUS_OK &&
			head.status != STATUS_NO_CONTENT && head.status != STATUS_NOT_MODIFIED &&
			!(traits & REQUEST_IS_HEAD);
	if (result != HTTP_PARSED || (has_body && !http_body_start(&relay->reply_body, &head, false))) {
		relay->reply_body.state = BODY_DONE;
		meet_malformed_reply(relay, down);
		return false;
	}
	if (head.status >= STATUS_OK || head.status == STATUS_SWITCHING) {
		byte_queue_drop(&relay->unanswered, relay->unanswered.length > 0);
		settle_switch(relay, traits);
	}
	if (relay->passage->has_secrets)
		put_masked_head(relay, down, traits);
	else
		lane_pass(down, head.size);
	return true;
}

static void put_masked_piece(struct http_relay *relay, struct lane *down, enum body_piece kind,
			     struct span piece)
{
	bool ends_data =
		kind == PIECE_LAST_CHUNK || (kind == PIECE_DATA && relay->reply_body.state == BODY_DONE);
	if (kind == PIECE_DATA || kind == PIECE_LAST_CHUNK)
		put_masked(relay, down, kind == PIECE_DATA ? piece : span_of_text(""), !ends_data,
			   relay->makes_chunks);
	if (ends_data && relay->makes_chunks)
		lane_put(down, span_of_text(kind == PIECE_DATA ? "0\r\n\r\n" : "0\r\n"));
	if (kind == PIECE_TRAILER)
		put_masked(relay, down, piece, false, false);
	byte_queue_drop(&down->input, piece.length);
	down->is_complete |= ends_data && relay->is_last_reply;
}

static bool read_reply_body(struct http_relay *relay, struct lane *down)
{
	struct span piece;
	enum body_piece kind = http_body_next(&relay->reply_body, span_of_queue(&down->input), &piece);
	if (kind == PIECE_MALFORMED) {
		relay->replies_are_opaque = !relay->passage->is_inspected;
		down->is_complete = relay->passage->is_inspected;
	}
	if (kind == PIECE_MALFORMED || kind == PIECE_INCOMPLETE)
		return false;
	if (relay->passage->has_secrets)
		put_masked_piece(relay, down, kind, piece);
	else
		lane_pass(down, piece.length);
	return true;
}

static void pass_opaque(struct http_relay *relay, struct lane *down)
{
	if (!relay->passage->has_secrets) {
		lane_open(down);
	} else if (down->input.length) {
		size_t open_end = masks_overwrite(byte_queue_front(&down->input), down->input.length);
		size_t ready = websocket_take(&relay->frames, span_of_queue(&down->input), open_end);
		lane_pass(down, down->source_ended ? down->input.length : ready);
	}
}

// True if the last reply is out, and it is our own.
static bool put_refusal(struct http_relay *relay, struct lane *down)
{
	if (relay->requests != REQUESTS_REFUSED || relay->replies_are_opaque || relay->unanswered.length ||
	    relay->reply_body.state != BODY_DONE)
		return false;
	lane_put_buffer(down, &relay->refusal);
	down->is_complete = true;
	return true;
}

static void advance_replies(struct http_relay *relay, struct lane *down)
{
	for (bool moved = true; moved && !down->is_complete && !down->failed;) {
		moved = !put_refusal(relay, down) && !relay->replies_are_opaque && down->input.length &&
			(relay->reply_body.state == BODY_DONE ? read_reply_head : read_reply_body)(relay,
												   down);
	}
	if (down->is_complete || put_refusal(relay, down))
		return;
	if (relay->replies_are_opaque)
		pass_opaque(relay, down);
	if (down->source_ended && relay->reply_body.state == BODY_UNTIL_CLOSE)
		put_masked(relay, down, span_of_text(""), false, false);
	down->is_complete |= down->source_ended;
}

static void note_skipped(struct lane *lane, struct http_body *body)
{
	if (body->state == BODY_COUNTED || body->state == BODY_CHUNK_DATA)
		body->left -= lane->skipped;
	lane->skipped = lane->may_skip = 0;
}

// The last byte is kept back, so that the body ends in the usual way.
static void let_data_skip(struct lane *lane, const struct http_body *body)
{
	if ((body->state == BODY_COUNTED || body->state == BODY_CHUNK_DATA) && !lane->input.length &&
	    !lane->is_complete)
		lane->may_skip = body->left - 1;
}

void http_relay_advance(struct http_relay *relay, struct lane *up, struct lane *down)
{
	note_skipped(up, &relay->request_body);
	note_skipped(down, &relay->reply_body);
	// A reply may let requests go on, and one of those may be refused.
	for (int round = 0; round < 2; round++) {
		advance_requests(relay, up);
		advance_replies(relay, down);
	}
	// Among replies that cannot be told apart, a refusal has no place.
	if (relay->requests == REQUESTS_REFUSED && relay->replies_are_opaque)
		up->is_complete = true;
	if (down->is_complete)
		lane_close(down);
	if (down->is_complete && relay->requests != REQUESTS_SWITCHED && !takes_body(relay)) {
		relay->requests = REQUESTS_REFUSED;
		lane_close(up);
	}
	if (takes_body(relay))
		let_data_skip(up, &relay->request_body);
	if (!relay->passage->has_secrets)
		let_data_skip(down, &relay->reply_body);
}

bool http_relay_awaits_head(const struct http_relay *relay, const struct lane *up)
{
	bool is_first = relay->request_count == 0 && relay->passage->is_inspected;
	return takes_head(relay) && !up->output.length && (is_first || up->input.length > strlen("\r\n"));
}

void http_relay_fail(struct http_relay *relay, const char *why)
{
	bool without_body = span_of_queue(&relay->unanswered).at[0] & REQUEST_IS_HEAD;
	byte_queue_clear(&relay->unanswered);
	buffer_reset(&relay->refusal);
	reply_write(STATUS_BAD_GATEWAY, why, without_body, &relay->refusal);
	relay->requests = REQUESTS_REFUSED;
}

void http_relay_free(struct http_relay *relay)
{
	byte_queue_clear(&relay->unanswered);
	buffer_free(&relay->refusal);
	masker_free(&relay->masker);
}
