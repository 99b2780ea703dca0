#include "run/vm/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/host.h"
#include "run/vm/lender.h"

#define LAUNCH_PIECE (64 * KIB)

static struct mux_socket lend(int fd)
{
	return (struct mux_socket){.fd = fd < 0 ? -1 : lender_start(fd)};
}

// What a session's client sends on its connection.
static struct mux_socket adopt_from_client(const void *bytes, int descriptor)
{
	struct note note;
	memcpy(&note, bytes, sizeof note);
	return note.value == COMMAND_TERMINAL ? (struct mux_socket){.fd = descriptor} : lend(descriptor);
}

static void give(struct relay *relay, uint32_t number, struct mux_socket socket)
{
	uint32_t message[] = {MESSAGE_DESCRIPTOR, number};
	if (socket.fd >= 0)
		mux_say(&relay->mux, cursor_over(message, sizeof message), (struct cursor){0}, socket);
}

// The net gofer ends when its socket closes, which the supervisor must not see before our last note. So the
// guest gets a copy.
static int hand_over(struct relay *relay)
{
	int *given = relay->descriptors;
	int error = note_send(given[HELPER_CONTROL_FD], NOTE_BOOTED, 0);
	if (given[HELPER_NET_FD] >= 0)
		give(relay, HELPER_NET_FD,
		     (struct mux_socket){.fd = fcntl(given[HELPER_NET_FD], F_DUPFD_CLOEXEC, 0)});
	give(relay, HELPER_TERMINAL_FD, (struct mux_socket){.fd = take_fd(&given[HELPER_TERMINAL_FD])});
	for (uint32_t number = HELPER_STDIO_FD; error == 0 && number < HELPER_STDIO_FD + 3; number++) {
		struct mux_socket socket = lend(take_fd(&given[number]));
		error = socket.fd < -1 ? socket.fd : 0;
		give(relay, number, socket);
	}
	while (relay->launch.left) {
		size_t size = min_size(relay->launch.left, LAUNCH_PIECE);
		message_say(&relay->mux, MESSAGE_LAUNCH, cursor_take(&relay->launch, size), size);
	}
	relay->terms.collects = given[HELPER_COLLECTION_FD] >= 0;
	message_say(&relay->mux, MESSAGE_START, &relay->terms, sizeof relay->terms);
	return error;
}

static int tell_time(struct relay *relay)
{
	nanos now = clock_read(CLOCK_REALTIME);
	if (!mux_is_congested(&relay->mux))
		message_say(&relay->mux, MESSAGE_TIME, &now, sizeof now);
	bool is_first = !relay->has_booted;
	relay->has_booted = true;
	return is_first ? hand_over(relay) : 0;
}

static int take_note(struct relay *relay, struct cursor message)
{
	struct note note;
	cursor_copy(&message, &note, sizeof note);
	if (!cursor_finished(&message) || relay->has_last_note)
		return -EPROTO;
	if (note_tells_of_stop(note)) {
		note_send(relay->descriptors[HELPER_CONTROL_FD], NOTE_STOPPED, note.value);
		return 0;
	}
	relay->last_note = note;
	relay->has_last_note = note.kind == NOTE_ENDED || note.kind == NOTE_NOT_STARTED;
	return relay->has_last_note ? 0 : -EPROTO;
}

// It is sent anew, with the host's time. The supervisor knows which kinds a Sentry may make.
static int take_report(struct cursor message)
{
	struct report report;
	struct actor actor;
	if (!report_decode(&message, &report, &actor))
		return -EPROTO;
	report_send(&report);
	return 0;
}

// A reader that is gone is not the guest's fault.
static int take_output(const struct relay *relay, struct cursor message)
{
	uint32_t number = cursor_u32(&message);
	if (number != STDERR_FILENO && number != HELPER_COLLECTION_FD)
		return -EPROTO;
	int error = host_write_all(relay->descriptors[number], message.at, message.left);
	return error == -EBADF && number == HELPER_COLLECTION_FD ? -EPROTO : 0;
}

static int take_tallies(struct relay *relay, struct cursor message)
{
	static const enum tally kinds[] = {TALLY_DISK, TALLY_PTRACE};
	uint64_t values[ARRAY_SIZE(kinds)];
	cursor_copy(&message, values, sizeof values);
	if (!cursor_finished(&message))
		return -EPROTO;
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		report_count(kinds[i], values[i] - relay->tallies[i]);
		relay->tallies[i] = values[i];
	}
	return 0;
}

static int take_end(struct relay *relay, struct cursor message)
{
	relay->status = (int32_t)cursor_u32(&message);
	relay->ran_out_of_memory = cursor_u8(&message);
	relay->is_gone = true;
	return cursor_finished(&message) ? 0 : -EPROTO;
}

static int hear(struct mux *mux, struct cursor message, int *descriptor)
{
	struct relay *relay = container_of(mux, struct relay, mux);
	uint32_t kind = cursor_u32(&message);
	if (message.failed || relay->is_gone || (!relay->has_booted && kind != MESSAGE_TIME))
		return -EPROTO;
	switch (kind) {
	case MESSAGE_TIME:
		return message.left ? -EPROTO : tell_time(relay);
	case MESSAGE_NOTE:
		return take_note(relay, message);
	case MESSAGE_REPORT:
		return take_report(message);
	case MESSAGE_OUTPUT:
		return take_output(relay, message);
	case MESSAGE_TALLIES:
		return take_tallies(relay, message);
	case MESSAGE_GONE:
		return take_end(relay, message);
	default:
		return -EPROTO;
	}
}

int relay_start(struct relay *relay)
{
	relay->connection = -1;
	relay->mux.hear = hear;
	return mux_start(&relay->mux);
}

int relay_pass_note(struct relay *relay)
{
	struct note note;
	int got =
		note_receive(relay->descriptors[HELPER_CONTROL_FD], &relay->notes, &note, &relay->connection);
	if (got > 0)
		mux_say(&relay->mux, cursor_over(&(uint32_t){MESSAGE_NOTE}, sizeof(uint32_t)),
			cursor_over(&note, sizeof note),
			(struct mux_socket){take_fd(&relay->connection), sizeof note, adopt_from_client});
	return got < 0 ? got : 0;
}
