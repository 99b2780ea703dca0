#include "gofer/net/connection.h"

#include <errno.h>
#include <sys/socket.h>

#include "base/alloc.h"
#include "base/host.h"
#include "gofer/net/checkpoint.h"
#include "gofer/net/tls.h"

#define CHUNK_SIZE (256 * KIB)
// Below this, copying is cheaper than splicing.
#define BULK_SIZE (32 * KIB)
#define ROUNDS_PER_TURN 8
// The host doubles it, and may cap it.
#define STREAM_BUFFER MIB
#define HANDSHAKE_PATIENCE (30 * SECOND)

// A lane, with the links at its ends.
struct direction {
	struct lane *lane;
	struct link *from, *to;
	int read_error;
	bool is_bulk;     // the last read was large
	bool is_finished; // `to` has been told of the end, or takes no more
};

struct connection {
	struct link inside, outside;
	struct direction up, down;
	struct checkpoint checkpoint;
	struct dial dial;
	struct loop_timer timer;
	nanos handshake_deadline; // with the server
	bool is_established;
	bool is_abandoned; // the Sentry has closed its end
};

static size_t connection_count;

static void destroy(struct connection *connection, bool resets)
{
	loop_timer_set(&connection->timer, NEVER);
	link_close(&connection->inside, false);
	link_close(&connection->outside, resets);
	checkpoint_free(&connection->checkpoint);
	mem_free(connection);
	if (--connection_count == 0)
		loop_wake_all();
}

// ---- Moving bytes. Each of these is true if it changed anything.

// Once the receiver has failed, what is meant for it is dropped, so that the other direction can deliver.
static size_t offer(struct direction *direction, struct span data)
{
	long sent = direction->is_finished ? -EPIPE : link_write(direction->to, data);
	if (sent == -EAGAIN)
		return 0;
	direction->is_finished = sent < 0;
	return sent < 0 ? data.length : (size_t)sent;
}

static bool send_output(struct direction *direction)
{
	struct lane *lane = direction->lane;
	size_t before = lane->output.length;
	for (size_t sent = 1; sent && lane->output.length; byte_queue_drop(&lane->output, sent))
		sent = offer(direction, span_of_queue(&lane->output));
	if (lane->output.length || !lane->is_complete || direction->is_finished || direction->read_error)
		return lane->output.length != before;
	direction->is_finished = link_finish(direction->to) != -EAGAIN;
	return direction->is_finished || before;
}

static long read_chunk(struct direction *direction, size_t size)
{
	static char chunk[CHUNK_SIZE];
	struct lane *lane = direction->lane;
	long got = -EOPNOTSUPP;
	if (lane->may_skip && direction->is_bulk && !direction->is_finished)
		got = link_splice(direction->from, direction->to, size, &lane->output);
	if (got != -EOPNOTSUPP)
		return got;
	got = link_read(direction->from, chunk, size);
	struct span data = {chunk, (size_t)max_i64(got, 0)};
	if (data.length && lane->may_skip)
		lane_put(lane, span_from(data, offer(direction, data)));
	else
		lane->failed |= byte_queue_add(&lane->input, data.at, data.length) < 0;
	return got;
}

static bool receive_input(struct direction *direction)
{
	struct lane *lane = direction->lane;
	if (lane->source_ended || lane->is_held || lane->output.length || lane->input.length >= HTTP_HEAD_MAX)
		return false;
	size_t size = direction->from->leads_inside ? min_size(CHUNK_SIZE, meter_backlog()) : CHUNK_SIZE;
	long got = read_chunk(direction, lane->may_skip ? min_size(size, lane->may_skip) : size);
	if (got <= 0) {
		lane->source_ended = got != -EAGAIN;
		direction->read_error = lane->source_ended ? (int)got : 0;
		return lane->source_ended;
	}
	direction->is_bulk = (size_t)got >= BULK_SIZE;
	lane->skipped += lane->may_skip ? (uint64_t)got : 0;
	return true;
}

// ---- TLS, for an inspected host.

// The server hears of us only when there is a request for it.
static int start_tls_as_needed(struct connection *connection)
{
	struct checkpoint *checkpoint = &connection->checkpoint;
	if (checkpoint->stage == STAGE_WANTS_TLS) {
		connection->inside.unread = checkpoint->up.input;
		checkpoint->up.input = (struct byte_queue){0};
		checkpoint_enter_tls(checkpoint);
		return tls_accept(&connection->inside, &checkpoint->passage);
	}
	if (!connection->inside.tls || connection->handshake_deadline || !checkpoint->up.output.length)
		return 0;
	connection->handshake_deadline = deadline_after(HANDSHAKE_PATIENCE);
	return tls_connect(&connection->outside, &checkpoint->passage);
}

// The workload is told in HTTP, since its own handshake is long done.
static void watch_handshake(struct connection *connection, nanos now)
{
	struct checkpoint *checkpoint = &connection->checkpoint;
	if (!connection->outside.tls || connection->handshake_deadline == NEVER)
		return;
	if (tls_was_established(&connection->outside) && !tls_distrust(&connection->outside)) {
		connection->handshake_deadline = NEVER;
		return;
	}
	if (!connection->up.is_finished && !checkpoint->down.source_ended &&
	    now < connection->handshake_deadline)
		return;

	const char *distrust = tls_distrust(&connection->outside);
	SCOPED_MEM char *why =
		mem_printf("TLS with %s failed: %s%s", host_rule_text(&checkpoint->passage.target).text,
			   distrust ? distrust : "the handshake was not completed",
			   distrust ? "; network.trust adds certificates" : "");
	if (distrust)
		passage_deny(&checkpoint->passage, "connect", "network.trust", why);
	http_relay_fail(&checkpoint->http, why ? why : "TLS failed");
	connection->handshake_deadline = NEVER;
	connection->up.is_finished = checkpoint->down.source_ended = true;
	connection->down.read_error = 0;
}

// ---- The life of a connection.

static bool is_drained(const struct direction *direction)
{
	return direction->lane->source_ended && !direction->lane->output.length &&
	       (direction->is_finished || direction->read_error);
}

// What came before a reset is delivered first, unless a reply of our own ended the lane anyway.
static bool is_broken(const struct connection *connection)
{
	return connection->checkpoint.stage == STAGE_CUT || connection->outside.error == -EDQUOT ||
	       (connection->down.read_error && is_drained(&connection->down));
}

static bool is_over(const struct connection *connection)
{
	const struct direction *up = &connection->up, *down = &connection->down;
	// Nobody is left to read a reply, or the server is gone and has been heard out.
	if (connection->is_abandoned || up->read_error)
		return !up->lane->output.length;
	return down->is_finished && (is_drained(up) || (connection->outside.error && !up->lane->is_complete));
}

// 1 if anything moved, 0 if not, or a negative errno.
static int relay_once(struct connection *connection)
{
	struct checkpoint *checkpoint = &connection->checkpoint;
	bool moved = receive_input(&connection->up);
	moved |= receive_input(&connection->down);
	nanos now = clock_now();
	watch_handshake(connection, now);
	enum checkpoint_stage stage = checkpoint->stage;
	checkpoint_advance(checkpoint, now);
	int error = start_tls_as_needed(connection);
	if (error)
		return error;
	moved |= send_output(&connection->up);
	moved |= send_output(&connection->down);
	return moved || checkpoint->stage != stage;
}

static void relay(struct connection *connection)
{
	int result = 1;
	for (int round = 0; result > 0 && round < ROUNDS_PER_TURN && !is_broken(connection); round++)
		result = relay_once(connection);
	if (connection->outside.error == -EDQUOT)
		passage_deny(&connection->checkpoint.passage, "connect", "network.upload", NULL);
	if (result < 0 || is_broken(connection) || (result > 0 && link_revisit(&connection->inside) < 0)) {
		destroy(connection, true);
	} else if (result == 0 && is_over(connection)) {
		destroy(connection, false);
	} else {
		nanos handshake = connection->handshake_deadline ? connection->handshake_deadline : NEVER;
		loop_timer_set(&connection->timer, min_i64(connection->checkpoint.deadline, handshake));
	}
}

// The stream is new and empty, so this can fail only if the Sentry has closed it.
static void report_outcome(struct connection *connection, int32_t outcome)
{
	send(connection->inside.watch.fd, &outcome, sizeof outcome, MSG_NOSIGNAL);
	connection->is_established = outcome == 0;
}

static void advance(struct connection *connection, uint32_t outside_events)
{
	if (!connection->is_established) {
		struct dial *dial = &connection->dial;
		int outcome = connection->is_abandoned
				      ? -ECONNABORTED
				      : dial_advance(dial, &connection->outside,
						     &connection->checkpoint.passage, outside_events);
		if (outcome == -EAGAIN) {
			loop_timer_set(&connection->timer, dial->deadline ? dial->deadline : NEVER);
			return;
		}
		report_outcome(connection, outcome);
	}
	if (connection->is_established)
		relay(connection);
	else
		destroy(connection, false);
}

static void outside_ready(struct loop_watch *watch, uint32_t events)
{
	advance(container_of(watch, struct connection, outside.watch), events);
}

static void inside_ready(struct loop_watch *watch, uint32_t events)
{
	struct connection *connection = container_of(watch, struct connection, inside.watch);
	if (events & EPOLLOUT && !(events & EPOLLHUP))
		link_stop_awaiting_room(&connection->inside);
	if (events & EPOLLHUP) {
		connection->is_abandoned = connection->down.is_finished = true;
		connection->checkpoint.down.is_held = true;
	}
	advance(connection, 0);
}

static void time_is_up(struct loop_timer *timer)
{
	advance(container_of(timer, struct connection, timer), 0);
}

static int open_stream(struct link *inside)
{
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0)
		return host_error();
	SCOPED_FD int theirs = ends[1];
	int sizes[] = {STREAM_BUFFER, (int)min_size(STREAM_BUFFER, meter_backlog())};
	for (size_t i = 0; i < ARRAY_SIZE(ends); i++)
		setsockopt(ends[i], SOL_SOCKET, SO_SNDBUF, &sizes[i], sizeof(sizes[i]));
	int error = link_attach(inside, ends[0]);
	return error ? error : take_fd(&theirs);
}

bool connections_have_room(void)
{
	return connection_count < CONNECTION_LIMIT;
}

// Gives the Sentry's end.
static int create(const struct passage *passage, bool checks_bytes, struct connection **out)
{
	if (!connections_have_room())
		return -ENOBUFS;
	struct connection *connection = mem_alloc(sizeof *connection);
	if (!connection)
		return -ENOMEM;
	connection_count++;
	struct link *inside = &connection->inside, *outside = &connection->outside;
	*inside = (struct link){.watch = {-1, inside_ready}, .leads_inside = true};
	*outside = (struct link){.watch = {-1, outside_ready}, .is_unmetered = passage->is_shared};
	connection->up = (struct direction){&connection->checkpoint.up, inside, .to = outside};
	connection->down = (struct direction){&connection->checkpoint.down, outside, .to = inside};
	connection->timer.ring = time_is_up;
	checkpoint_start(&connection->checkpoint, passage, checks_bytes);

	int stream = open_stream(inside);
	if (stream < 0)
		destroy(connection, false);
	else
		*out = connection;
	return stream;
}

int connection_dial(const struct passage *passage, const struct route *route)
{
	struct connection *connection;
	int stream = create(passage, passage->target.kind == HOST_NAME || passage->is_inspected, &connection);
	if (stream >= 0) {
		connection->dial.route = *route;
		advance(connection, 0);
	}
	return stream;
}

static int take_over(const struct passage *passage, int fd, bool is_connected)
{
	SCOPED_FD int outside = fd;
	struct connection *connection;
	int stream = create(passage, false, &connection);
	if (stream < 0)
		return stream;
	int error = link_attach(&connection->outside, take_fd(&outside));
	connection->dial.addresses_tried = connection->dial.route.addresses.count = 1;
	if (error || is_connected)
		report_outcome(connection, error);
	if (error)
		destroy(connection, true);
	return stream;
}

int connection_adopt(const struct passage *passage, int fd)
{
	return take_over(passage, fd, true);
}

int connection_await(const struct passage *passage, int fd)
{
	return take_over(passage, fd, false);
}

void connections_drain(nanos deadline)
{
	while (connection_count && clock_now() < deadline)
		loop_sleep(deadline);
}
