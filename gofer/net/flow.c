#include "gofer/net/flow.h"

#include <errno.h>
#include <sys/socket.h>

#include "base/alloc.h"
#include "base/host.h"

#define CHUNK_SIZE (128 * KIB)
#define CHUNKS_PER_TURN 8

void flow_end(struct flow *flow)
{
	mem_free(flow->held);
	*flow = (struct flow){.ended = true};
}

// The receiver takes no more. The sender learns of it, while the opposite flow still delivers what it has.
static void give_up(struct flow *flow, int from, int to)
{
	shutdown(from, SHUT_RD);
	shutdown(to, SHUT_WR);
	flow_end(flow);
}

// How many bytes the socket took, or a negative errno.
static long offer(int to, const char *data, size_t size)
{
	long sent = host_result(send(to, data, size, MSG_NOSIGNAL));
	return sent == -EAGAIN ? 0 : sent;
}

// Each of these two is true if the flow can go on at once.
static bool send_held(struct flow *flow, int from, int to)
{
	long sent = offer(to, flow->held + flow->held_start, flow->held_end - flow->held_start);
	if (sent < 0) {
		give_up(flow, from, to);
		return false;
	}
	flow->held_start += (size_t)sent;
	if (flow->held_start == flow->held_end)
		mem_free(TAKE(flow->held));
	return sent > 0;
}

static bool move_chunk(struct flow *flow, int from, int to)
{
	static char chunk[CHUNK_SIZE];
	long got = host_result(recv(from, chunk, sizeof chunk, 0));
	if (got == -EAGAIN)
		return false;
	if (got <= 0) {
		shutdown(to, SHUT_WR);
		flow_end(flow);
		return false;
	}

	long sent = offer(to, chunk, (size_t)got);
	if (sent == got)
		return true;
	if (sent >= 0) {
		size_t rest = (size_t)(got - sent);
		*flow = (struct flow){.held = mem_copy(chunk + sent, rest), .held_end = rest};
	}
	if (!flow->held)
		give_up(flow, from, to);
	return flow->held;
}

bool flow_pump(struct flow *flow, int from, int to)
{
	for (int step = 0; step < CHUNKS_PER_TURN; step++) {
		if (flow->ended || !(flow->held ? send_held : move_chunk)(flow, from, to))
			return false;
	}
	return true;
}
