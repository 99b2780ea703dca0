#include "gofer/net/checkpoint.h"

#include "base/alloc.h"
#include "gofer/net/client_hello.h"

// How long another protocol is delayed if it starts like a request and then waits for an answer.
#define GREETING_PATIENCE SECOND
#define TLS_ALERT_RECORD 21
#define TLS_FATAL 2
#define TLS_ACCESS_DENIED 49

void checkpoint_start(struct checkpoint *checkpoint, const struct passage *passage, bool checks_bytes)
{
	*checkpoint = (struct checkpoint){
		.passage = *passage,
		.down.is_held = passage->is_inspected,
		.stage = checks_bytes ? STAGE_GREETING : STAGE_OPEN,
		.http.passage = &checkpoint->passage,
		.deadline = NEVER,
	};
}

static void enter(struct checkpoint *checkpoint, enum checkpoint_stage stage)
{
	checkpoint->stage = stage;
	checkpoint->deadline = NEVER;
}

// Starts the clock unless it runs. True once the time is up.
static bool has_waited(struct checkpoint *checkpoint, nanos now, nanos patience)
{
	if (checkpoint->deadline == NEVER)
		checkpoint->deadline = nanos_add(now, patience);
	return now >= checkpoint->deadline;
}

static void cut(struct checkpoint *checkpoint, const char *why)
{
	passage_deny(&checkpoint->passage, "connect", "network.allow", why);
	enter(checkpoint, STAGE_CUT);
}

static bool admits_other_protocols(const struct passage *passage)
{
	return !passage->is_inspected && passage->target.port != HTTP_PORT &&
	       passage->target.port != HTTPS_PORT;
}

static enum greeting_kind read_greeting(struct checkpoint *checkpoint)
{
	struct span input = span_of_queue(&checkpoint->up.input);
	struct span fresh = span_from(input, checkpoint->greeting_seen);
	checkpoint->greeting_seen = input.length;
	return greeting_read(&checkpoint->greeting, fresh);
}

static enum checkpoint_stage classify(struct checkpoint *checkpoint, nanos now)
{
	struct span input = span_of_queue(&checkpoint->up.input);
	bool is_lenient = admits_other_protocols(&checkpoint->passage);
	// Some servers step over an alert, and would take the hello behind it.
	bool is_record = input.at[0] == TLS_HANDSHAKE_RECORD || input.at[0] == TLS_ALERT_RECORD;
	if (is_record && (input.length < 2 || input.at[1] == TLS_MAJOR_VERSION))
		return input.length < 2 && is_lenient ? STAGE_GREETING : STAGE_HELLO;
	enum greeting_kind kind = is_lenient ? read_greeting(checkpoint) : GREETING_HTTP;
	if (kind != GREETING_UNDECIDED)
		return kind == GREETING_HTTP ? STAGE_HTTP : STAGE_OPEN;
	if (!greeting_is_like_http(input) || checkpoint->up.source_ended)
		return STAGE_PROBATION;
	if (input.length >= HTTP_HEAD_MAX)
		return STAGE_HTTP;
	return has_waited(checkpoint, now, GREETING_PATIENCE) ? STAGE_PROBATION : STAGE_GREETING;
}

static void await_greeting(struct checkpoint *checkpoint, nanos now)
{
	struct lane *up = &checkpoint->up;
	enum checkpoint_stage next = up->input.length ? classify(checkpoint, now) : STAGE_GREETING;
	if (next != STAGE_GREETING)
		enter(checkpoint, next);
	else if (up->source_ended)
		enter(checkpoint, checkpoint->passage.is_inspected ? STAGE_REFUSED : STAGE_OPEN);
	// A client that waits for the server to speak first would wait for ever.
	else if (checkpoint->passage.is_inspected && has_waited(checkpoint, now, CHECKPOINT_PATIENCE))
		enter(checkpoint, STAGE_CUT);
}

static void watch_first_line(struct checkpoint *checkpoint)
{
	enum greeting_kind kind = read_greeting(checkpoint);
	if (kind == GREETING_HTTP) {
		cut(checkpoint, "a request began too oddly or too slowly to be checked");
	} else if (kind == GREETING_OTHER || checkpoint->up.source_ended) {
		enter(checkpoint, STAGE_OPEN);
	} else {
		lane_pass(&checkpoint->up, checkpoint->up.input.length);
		checkpoint->greeting_seen = 0;
	}
}

static void refuse_hello(struct checkpoint *checkpoint, const char *why)
{
	static const char alert[] = {TLS_ALERT_RECORD, TLS_MAJOR_VERSION, 3, 0, 2,
				     TLS_FATAL,        TLS_ACCESS_DENIED};
	passage_deny(&checkpoint->passage, "connect", "network.allow", why);
	if (!checkpoint->down.is_complete)
		lane_put(&checkpoint->down, (struct span){alert, sizeof(alert)});
	enter(checkpoint, STAGE_REFUSED);
}

static void await_hello(struct checkpoint *checkpoint, nanos now)
{
	const struct host_rule *target = &checkpoint->passage.target;
	struct hostname name;
	enum hello_result result = client_hello_parse(span_of_queue(&checkpoint->up.input), &name);
	if (result == HELLO_INCOMPLETE) {
		if (checkpoint->up.source_ended || has_waited(checkpoint, now, CHECKPOINT_PATIENCE))
			refuse_hello(checkpoint, "the TLS ClientHello was not finished in time");
	} else if (result == HELLO_MALFORMED) {
		refuse_hello(checkpoint, "the TLS ClientHello is malformed or too long");
	} else if (result == HELLO_NAMED && !hostname_equal(&name, &target->name)) {
		SCOPED_MEM char *why = mem_printf("TLS asks for another server, %s", name.text);
		refuse_hello(checkpoint, why);
	} else if (result == HELLO_UNNAMED && target->kind == HOST_NAME) {
		refuse_hello(checkpoint, "TLS names no server");
	} else {
		enter(checkpoint, checkpoint->passage.is_inspected ? STAGE_WANTS_TLS : STAGE_OPEN);
	}
}

void checkpoint_enter_tls(struct checkpoint *checkpoint)
{
	checkpoint->http.over_tls = true;
	enter(checkpoint, STAGE_HTTP);
}

// Until then its input is read and dropped, so that a client in the middle of an upload gets to the refusal.
static void await_close(struct checkpoint *checkpoint, nanos now)
{
	lane_close(&checkpoint->up);
	lane_close(&checkpoint->down);
	if (checkpoint->down.output.length || checkpoint->up.output.length)
		checkpoint->deadline = NEVER;
	else if (has_waited(checkpoint, now, CHECKPOINT_PATIENCE))
		enter(checkpoint, STAGE_CUT);
}

static void relay_http(struct checkpoint *checkpoint, nanos now)
{
	struct http_relay *http = &checkpoint->http;
	http_relay_advance(http, &checkpoint->up, &checkpoint->down);
	checkpoint->down.is_held &= !checkpoint->up.output.length;
	if (checkpoint->up.is_complete && checkpoint->down.is_held)
		checkpoint->down.is_complete = true;
	bool is_timed = http_relay_awaits_head(http, &checkpoint->up) && !checkpoint->up.source_ended;
	if (!is_timed || checkpoint->timed_request != http->request_count)
		checkpoint->deadline = NEVER;
	checkpoint->timed_request = http->request_count;

	if (checkpoint->down.is_complete && http->requests == REQUESTS_REFUSED)
		enter(checkpoint, STAGE_REFUSED);
	else if (!is_timed || !has_waited(checkpoint, now, CHECKPOINT_PATIENCE))
		return;
	else if (checkpoint->up.input.length)
		cut(checkpoint, "the head of a request was not finished in time");
	else
		enter(checkpoint, STAGE_REFUSED);
}

static void run_stage(struct checkpoint *checkpoint, nanos now)
{
	switch (checkpoint->stage) {
	case STAGE_GREETING:
		await_greeting(checkpoint, now);
		break;
	case STAGE_PROBATION:
		watch_first_line(checkpoint);
		break;
	case STAGE_HELLO:
		await_hello(checkpoint, now);
		break;
	case STAGE_HTTP:
		relay_http(checkpoint, now);
		break;
	case STAGE_OPEN:
		lane_open(&checkpoint->up);
		break;
	case STAGE_REFUSED:
		await_close(checkpoint, now);
		break;
	case STAGE_WANTS_TLS:
	case STAGE_CUT:
		break;
	}
}

void checkpoint_advance(struct checkpoint *checkpoint, nanos now)
{
	enum checkpoint_stage before;
	do {
		before = checkpoint->stage;
		run_stage(checkpoint, now);
	} while (checkpoint->stage != before);

	// Outside HTTP the server's bytes need no look, even before the workload has spoken.
	struct lane *down = &checkpoint->down;
	if (checkpoint->stage == STAGE_OPEN || checkpoint->stage == STAGE_PROBATION) {
		lane_open(down);
	} else if (checkpoint->stage == STAGE_GREETING || checkpoint->stage == STAGE_HELLO) {
		lane_pass(down, down->input.length);
		down->is_complete |= down->source_ended;
	}
	if (checkpoint->up.failed || down->failed)
		enter(checkpoint, STAGE_CUT);
}

void checkpoint_free(struct checkpoint *checkpoint)
{
	byte_queue_clear(&checkpoint->up.input);
	byte_queue_clear(&checkpoint->up.output);
	byte_queue_clear(&checkpoint->down.input);
	byte_queue_clear(&checkpoint->down.output);
	http_relay_free(&checkpoint->http);
}
