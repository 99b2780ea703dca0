// Both sides of a connection, through the checkpoint. The first byte picks the policy and the second the size
// of each read. After them, each 0xff passes the turn between the workload and the server.
#include "base/alloc.h"
#include "base/log.h"
#include "gofer/net/checkpoint.h"
#include "gofer/net/secrets.h"
#include "tests/fuzz/fuzz.h"

#define HOST "a.test"
// Longer than a mutation will hit upon by chance.
#define VALUE "the-real-value-of-the-secret"
#define TURN 0xff

static char *methods[] = {"GET", "POST"}, *paths[] = {"/v1/**", "/**/*.git/refs"};
static struct allow_rule rules[] = {
	{.host = {.name = {HOST}, .port = 80}},
	{.host = {.name = {HOST}, .port = 81}},
	{{.name = {HOST}, .port = 82}, RULE_ALLOW, true, true, {methods, 2}, {paths, 2}},
	{.host = {.name = {HOST}, .port = 83}},
};
static struct secret secret = {"KEY", .hosts = &rules[3].host, 1, true, "STAND-IN", VALUE};
static struct network_policy policy = {.allow = rules, ARRAY_SIZE(rules), .secrets = &secret, 1};

// Reads what the server got as the server would. Every request in it must be allowed.
static void check_requests(const struct passage *passage, struct span sent)
{
	static struct http_head head;
	struct http_body body;
	struct span piece;
	while (http_parse_request(sent, &head) == HTTP_PARSED) {
		ASSERT(http_body_start(&body, &head, true));
		ASSERT(http_find_field(&head, "Host", &piece) == 1 && span_starts(piece, HOST));
		struct span target = head.target, path = span_take_until(&target, "?");
		SCOPED_MEM char *text = mem_strndup(path.at, path.length);
		ASSERT(text[0] != '/' ||
		       network_allows_request(&policy, &passage->target, head.method, text));
		if (http_find_field(&head, "Upgrade", &piece))
			return;
		for (sent = span_from(sent, head.size); body.state != BODY_DONE;
		     sent = span_from(sent, piece.length)) {
			enum body_piece kind = http_body_next(&body, sent, &piece);
			ASSERT(kind != PIECE_MALFORMED);
			if (kind == PIECE_INCOMPLETE)
				return;
		}
	}
}

static void drain(struct lane *lane, struct buffer *sink)
{
	span_add(sink, span_of_queue(&lane->output));
	byte_queue_clear(&lane->output);
}

static void converse(struct checkpoint *checkpoint, struct span input, size_t step, struct buffer *to_server,
		     struct buffer *to_workload)
{
	struct lane *lanes[] = {&checkpoint->up, &checkpoint->down};
	for (size_t turn = 0; !checkpoint->down.source_ended && checkpoint->stage != STAGE_CUT;) {
		struct lane *lane = lanes[turn % 2];
		struct span some = {input.at, min_size(input.length, step)};
		some = span_take_until(&some, (char[]){(char)TURN, '\0'});
		ASSERT(byte_queue_add(&lane->input, some.at, some.length) == 0);
		if (input.length == 0)
			lanes[checkpoint->up.source_ended]->source_ended = true;
		input = span_from(input, some.length);
		turn += span_skip(&input, (char)TURN);
		checkpoint_advance(checkpoint, 0);
		if (checkpoint->stage == STAGE_WANTS_TLS) {
			byte_queue_clear(&checkpoint->up.input);
			checkpoint_enter_tls(checkpoint);
		}
		drain(&checkpoint->up, to_server);
		drain(&checkpoint->down, to_workload);
	}
}

// Whether one side sends the value itself, perhaps over several turns.
static bool is_value_given(struct span input)
{
	SCOPED_BUFFER struct buffer workload = {0};
	SCOPED_BUFFER struct buffer server = {0};
	for (size_t turn = 0; input.length; turn += span_skip(&input, (char)TURN))
		span_add(turn % 2 ? &server : &workload, span_take_until(&input, (char[]){(char)TURN, '\0'}));
	return span_holds(span_of_buffer(&workload), VALUE) || span_holds(span_of_buffer(&server), VALUE);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static bool is_started;
	ASSERT(is_started || secrets_start(&policy) == 0);
	is_started = true;
	if (size < 2)
		return 0;
	struct passage passage = passage_to(&policy, &rules[data[0] % ARRAY_SIZE(rules)].host);
	struct checkpoint checkpoint;
	SCOPED_BUFFER struct buffer to_server = {0};
	SCOPED_BUFFER struct buffer to_workload = {0};
	checkpoint_start(&checkpoint, &passage, true);
	struct span input = {(const char *)data + 2, size - 2};
	converse(&checkpoint, input, data[1] + 1U, &to_server, &to_workload);

	if (checkpoint.http.request_count)
		check_requests(&passage, span_of_buffer(&to_server));
	else if (passage.is_inspected)
		ASSERT(to_server.length == 0);
	if (!is_value_given(input))
		ASSERT(!memmem(buffer_text(&to_workload), to_workload.length, VALUE, strlen(VALUE)));
	checkpoint_free(&checkpoint);
	return 0;
}
