// The first process of the guest under --vm. It starts the Sentry with the descriptors that it would have on
// the host, and relays each. It never ends: the host kills the machine. If it gives up, the kernel's panic
// does.
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/host.h"
#include "base/log.h"
#include "run/control.h"
#include "run/vm/guest_clock.h"
#include "run/vm/guest_machine.h"
#include "run/vm/guest_sentry.h"

// A run that the host ends at a limit has tallies no older than this.
#define TALLY_INTERVAL (250 * MILLISECOND)

struct guest {
	struct mux mux;
	struct guest_clock clock;
	int descriptors[HELPER_FD_COUNT];
	struct buffer launch;
	struct guest_terms terms;
	bool has_started, has_ended, has_last_note;
	struct guest_sentry sentry;
	struct note_reader notes;
	uint64_t tallies[2];
	char bytes[64 * KIB];
};

static void obey_note(struct guest *guest, struct cursor message, int connection)
{
	struct note note;
	cursor_copy(&message, &note, sizeof note);
	if (note_send_descriptor(guest->sentry.child.control, note.kind, note.value, connection) < 0 &&
	    connection >= 0)
		note_send(connection, NOTE_ABORTED, EXIT_REFUSED);
}

static int hear(struct mux *mux, struct cursor message, int *descriptor)
{
	struct guest *guest = container_of(mux, struct guest, mux);
	switch (cursor_u32(&message)) {
	case MESSAGE_TIME:
		guest_clock_take_answer(&guest->clock, (nanos)cursor_u64(&message));
		return 0;
	case MESSAGE_DESCRIPTOR:
		guest->descriptors[cursor_u32(&message) % HELPER_FD_COUNT] = take_fd(descriptor);
		return 0;
	case MESSAGE_LAUNCH:
		buffer_add(&guest->launch, message.at, message.left);
		return 0;
	case MESSAGE_START:
		cursor_copy(&message, &guest->terms, sizeof guest->terms);
		guest_sentry_start(&guest->sentry, &guest->terms, guest->descriptors, &guest->launch);
		buffer_free(&guest->launch);
		guest->has_started = true;
		return 0;
	case MESSAGE_NOTE:
		obey_note(guest, message, *descriptor);
		return 0;
	default:
		return -EPROTO;
	}
}

static int turn_mux(struct guest *guest)
{
	int more = mux_turn(&guest->mux);
	if (more < 0)
		give_up("its init cannot reach the host: %s", strerror(-more));
	return more;
}

// Each of these three says whether there was anything to pass on.
static bool pass_report(struct guest *guest)
{
	int *reports = &guest->sentry.inbox->channels[SENTRY].fd;
	long got = host_result(recv(*reports, guest->bytes, sizeof guest->bytes, MSG_DONTWAIT));
	if (got > 0)
		message_say(&guest->mux, MESSAGE_REPORT, guest->bytes, (size_t)got);
	else if (got == 0)
		host_close(reports);
	return got > 0;
}

static bool pass_output(struct guest *guest, int *fd, uint32_t number)
{
	uint32_t head[] = {MESSAGE_OUTPUT, number};
	long got = host_result(read(*fd, guest->bytes, sizeof guest->bytes));
	if (got > 0)
		mux_say(&guest->mux, cursor_over(head, sizeof head), cursor_over(guest->bytes, (size_t)got),
			MUX_NO_SOCKET);
	else if (got == 0)
		host_close(fd);
	return got > 0;
}

// The Sentry's work is done once it has sent any note but that of a stop.
static bool pass_note(struct guest *guest)
{
	struct note note;
	int got = note_receive(guest->sentry.child.control, &guest->notes, &note, NULL);
	if (got > 0)
		message_say(&guest->mux, MESSAGE_NOTE, &note, sizeof note);
	guest->has_last_note |= got > 0 && note.kind != NOTE_STOPPED;
	guest->has_ended |= got < 0 || guest->has_last_note;
	return got > 0;
}

static void pass_tallies(struct guest *guest)
{
	const struct inbox *inbox = guest->sentry.inbox;
	uint64_t now[] = {inbox_tally(inbox, SENTRY, TALLY_DISK), inbox_tally(inbox, SENTRY, TALLY_PTRACE)};
	if (memcmp(now, guest->tallies, sizeof now) == 0 || mux_is_congested(&guest->mux))
		return;
	memcpy(guest->tallies, now, sizeof now);
	message_say(&guest->mux, MESSAGE_TALLIES, now, sizeof now);
}

// Reports and messages go before the streams, since the Sentry sent them before what they have led to.
static void relay_once(struct guest *guest)
{
	struct guest_sentry *sentry = &guest->sentry;
	guest_clock_check(&guest->clock, &guest->mux);
	int more = turn_mux(guest);
	bool has_room = !mux_is_congested(&guest->mux);
	struct pollfd watched[] = {
		{has_room ? sentry->inbox->channels[SENTRY].fd : -1, POLLIN, 0},
		{has_room ? sentry->errors : -1, POLLIN, 0},
		{has_room ? sentry->collection : -1, POLLIN, 0},
		{has_room ? sentry->child.control : -1, POLLIN, 0},
		{sentry->child.pidfd, POLLIN, 0},
		{sentry->is_measured ? -1 : sentry->measurements, POLLIN, 0},
		{guest->mux.events, POLLIN, 0},
	};
	bool has_result = guest->terms.wishes.wanted & REPORT_BIT(REPORT_UNSUPPORTED);
	poll(watched, ARRAY_SIZE(watched), more ? 0 : has_result ? (int)(TALLY_INTERVAL / MILLISECOND) : -1);
	pass_tallies(guest);
	while (watched[0].revents && pass_report(guest) && !mux_is_congested(&guest->mux))
		continue;
	if (watched[1].revents)
		pass_output(guest, &sentry->errors, STDERR_FILENO);
	if (watched[2].revents)
		pass_output(guest, &sentry->collection, HELPER_COLLECTION_FD);
	if (watched[3].revents)
		pass_note(guest);
	guest->has_ended |= watched[4].revents != 0;
	if (watched[5].revents)
		guest_sentry_serve_measurements(sentry);
}

static void turn_until(struct guest *guest, bool (*is_done)(const struct guest *))
{
	for (int more = turn_mux(guest); !is_done(guest); more = turn_mux(guest))
		poll(&(struct pollfd){guest->mux.events, POLLIN, 0}, 1, more ? 0 : -1);
}

static bool has_started(const struct guest *guest)
{
	return guest->has_started;
}

static bool has_room(const struct guest *guest)
{
	return !mux_is_congested(&guest->mux);
}

static bool never(const struct guest *guest)
{
	return false;
}

// Processes that the command has left must not run on while the network takes its time.
static void drain(struct guest *guest)
{
	turn_mux(guest);
	if (mux_is_drained(&guest->mux))
		return;
	child_kill_group(&guest->sentry.child);
	mux_drain(&guest->mux, VM_DRAIN_PATIENCE, VM_DRAIN_TIME);
}

// A Sentry that has sent its last note is killed only once the host has been told, which is quicker. Of any
// other we need the status, and its descriptors close only with the last of its stubs.
static void conclude(struct guest *guest)
{
	struct guest_sentry *sentry = &guest->sentry;
	while (pass_note(guest))
		continue;
	if (guest->has_last_note)
		mux_hang_up(&guest->mux);
	else
		child_finish(&sentry->child);
	bool ran_out_of_memory = cgroup_ran_out_of_memory(&sentry->cgroup);
	while (pass_report(guest) || pass_output(guest, &sentry->errors, STDERR_FILENO) ||
	       pass_output(guest, &sentry->collection, HELPER_COLLECTION_FD))
		continue;
	turn_until(guest, has_room);
	pass_tallies(guest);
	drain(guest);
	SCOPED_BUFFER struct buffer end = {0};
	buffer_add_u32(&end, (uint32_t)sentry->child.status);
	buffer_add_u8(&end, ran_out_of_memory);
	message_say(&guest->mux, MESSAGE_GONE, end.data, end.length);
	turn_mux(guest);
	child_kill_group(&sentry->child);
}

int main(void)
{
	static struct guest guest; // with an initialiser, its room for bytes would be in the initramfs
	guest.mux.is_guest = true;
	guest.mux.hear = hear;
	if (getpid() != 1)
		give_up("this program is the first process of the guest under --vm, and runs nowhere else");
	signal(SIGPIPE, SIG_IGN);
	for (size_t i = 0; i < HELPER_FD_COUNT; i++)
		guest.descriptors[i] = -1;
	guest_machine_prepare();
	guest.mux.line = guest_machine_open_port(PORT_MUX);
	if (fcntl(guest.mux.line, F_SETFL, O_NONBLOCK) < 0 || mux_start(&guest.mux) < 0)
		give_up("its init cannot start the relay");

	guest_clock_check(&guest.clock, &guest.mux);
	turn_until(&guest, has_started);
	while (!guest.has_ended)
		relay_once(&guest);
	conclude(&guest);
	turn_until(&guest, never);
}
