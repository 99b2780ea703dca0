// The host's side of the mux, in sr-vm: hands the guest what a Sentry on the host would have got, and passes
// on what such a Sentry could have said. It treats all that it hears as hostile.
#pragma once

#include "run/control.h"
#include "run/helper/helper.h"
#include "run/vm/messages.h"

// Zero it, fill in the first five, and give mux.line.
struct relay {
	struct mux mux;
	// By the Sentry's numbers, from its stderr on; -1 for one that is missing. Those for the guest are
	// taken over.
	int descriptors[HELPER_FD_COUNT];
	struct guest_terms terms;
	struct cursor launch;

	bool has_booted;
	bool is_gone, ran_out_of_memory; // the Sentry
	int status;
	bool has_last_note; // which is held back until all else has been passed on
	struct note last_note;

	// Private.
	struct note_reader notes;
	int connection; // that came with the note being read
	uint64_t tallies[2];
};

MUST_CHECK int relay_start(struct relay *relay);
// Call it when the guest has booted, the mux is not congested and the control channel is readable. -EPIPE if
// the supervisor is gone.
MUST_CHECK int relay_pass_note(struct relay *relay);
