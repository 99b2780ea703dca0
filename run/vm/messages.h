// What sr-vm and the guest's init say to each other over the mux. Between them, they make the Sentry in the
// guest look to the supervisor and the net gofer like one on the host. A message is a u32 kind, and what is
// named here.
#pragma once

#include "base/clock.h"
#include "gofer/wire/report.h"
#include "platform/vm/mux.h"

enum message_kind {
	// Both ways. A struct note of the control channel; to the guest, perhaps with a socket.
	MESSAGE_NOTE,
	// From the guest, empty: a request, and the first one says that it has booted. To it, the time of day
	// in nanos.
	MESSAGE_TIME,

	// To the guest, in this order.
	MESSAGE_DESCRIPTOR, // u32 the Sentry's number for it, with a socket
	MESSAGE_LAUNCH,     // some more of the Sentry's part of the launch message
	MESSAGE_START,      // struct guest_terms

	// From the guest.
	MESSAGE_REPORT,  // as the Sentry sent it
	MESSAGE_OUTPUT,  // u32 the Sentry's number for its own stderr or the collection, and bytes for that
	MESSAGE_TALLIES, // u64 TALLY_DISK, u64 TALLY_PTRACE
	MESSAGE_GONE,    // i32 the Sentry's wait status, u8 whether memory ran out
};

struct guest_terms {
	uint64_t memory_limit;
	uint32_t uid, gid; // the caller's, which the Sentry gets there too
	struct report_wishes wishes;
	bool collects;
};

// Once the Sentry is gone, each side passes on what it had sent to the network: for as long as something
// moves within the first of these times, and no longer than the second.
#define VM_DRAIN_PATIENCE SECOND
#define VM_DRAIN_TIME (10 * SECOND)

static inline void message_say(struct mux *mux, enum message_kind kind, const void *body, size_t size)
{
	mux_say(mux, cursor_over(&(uint32_t){kind}, sizeof(uint32_t)), cursor_over(body, size),
		MUX_NO_SOCKET);
}
