// A hostile guest against the host's side of --vm. The input is what the guest writes to the line. It has
// been given a socket that stands for the net gofer's, and a file as stdin that it may read and must not
// change.
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/host.h"
#include "base/log.h"
#include "gofer/wire/frame.h"
#include "run/vm/lender.h"
#include "run/vm/relay.h"
#include "tests/fuzz/fuzz.h"

#define CONTENT "the caller's"
#define MAX_TURNS 1000

static int pair(int *other_end)
{
	int ends[2];
	ASSERT(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) == 0);
	*other_end = ends[1];
	return ends[0];
}

// The supervisor may hear of the boot, and then only of stops.
static void check_notes(int supervisor)
{
	struct note note;
	struct note_reader reader = {0};
	for (int i = 0; note_receive(supervisor, &reader, &note, NULL) > 0; i++)
		ASSERT(i == 0 ? note.kind == NOTE_BOOTED : note_tells_of_stop(note));
}

static void attack_relay(struct cursor input)
{
	SCOPED_FD int guest = -1;
	SCOPED_FD int supervisor = -1;
	SCOPED_FD int net_gofer = -1;
	struct relay relay = {.mux.line = pair(&guest), .launch = cursor_over(CONTENT, sizeof CONTENT)};
	for (size_t i = 0; i < HELPER_FD_COUNT; i++)
		relay.descriptors[i] = -1;
	relay.descriptors[STDERR_FILENO] = open("/dev/null", O_WRONLY | O_CLOEXEC);
	relay.descriptors[HELPER_CONTROL_FD] = pair(&supervisor);
	relay.descriptors[HELPER_NET_FD] = pair(&net_gofer);
	ASSERT(relay_start(&relay) == 0 && write(net_gofer, CONTENT, sizeof CONTENT) == sizeof CONTENT);

	for (int turn = 0; turn < MAX_TURNS && input.left; turn++) {
		// Pieces of all sizes, so that frames are split everywhere.
		long sent = write(guest, input.at, min_size(input.left, 1 + (size_t)turn * 37));
		cursor_take(&input, (size_t)max_i64(sent, 0));
		if (mux_turn(&relay.mux) < 0)
			break;
		ASSERT(relay.mux.streams.count <= 1 && mem_in_use() < 4 * MIB);
	}
	ASSERT(!relay.has_last_note || relay.last_note.kind == NOTE_ENDED ||
	       relay.last_note.kind == NOTE_NOT_STARTED);
	check_notes(supervisor);
	mux_stop(&relay.mux);
	host_close(&relay.mux.line);
	for (size_t i = 0; i < HELPER_FD_COUNT; i++)
		host_close(&relay.descriptors[i]);
}

// Here the input is blobs, each a packet. They are few and their answers short, so that nothing waits.
static void attack_lender(struct cursor input)
{
	char content[sizeof CONTENT + 1];
	SCOPED_FD int file = memfd_create("stdin", MFD_CLOEXEC);
	ASSERT(write(file, CONTENT, sizeof CONTENT) == sizeof CONTENT);
	SCOPED_MEM char *path = mem_printf("/proc/self/fd/%d", file);
	SCOPED_FD int lent = open(path, O_RDONLY | O_CLOEXEC);
	int ends[2];
	ASSERT(lent >= 0 && wire_connect(ends) == 0);
	for (int i = 0; i < 8; i++) {
		struct cursor packet = cursor_blob(&input);
		if (packet.left)
			send(ends[0], packet.at, packet.left, MSG_DONTWAIT);
	}
	shutdown(ends[0], SHUT_WR);
	lender_serve(lent, ends[1]);
	ASSERT(pread(file, content, sizeof content, 0) == sizeof CONTENT &&
	       memcmp(content, CONTENT, sizeof CONTENT) == 0);
	host_close(&ends[0]);
	host_close(&ends[1]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	signal(SIGPIPE, SIG_IGN);
	struct cursor input = cursor_over(data, size);
	if (cursor_u8(&input) % 2)
		attack_lender(input);
	else
		attack_relay(input);
	ASSERT(mem_in_use() == 0);
	return 0;
}
