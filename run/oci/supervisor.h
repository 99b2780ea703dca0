// A container's supervisor: the stand-in of its first process. It enters the namespaces, launches the
// sandbox, and then serves its socket, on which a connection opens with one note:
//
// - NOTE_START, NOTE_SIGNAL, NOTE_SIGNAL_ALL, NOTE_PAUSE or NOTE_RESUME, answered with NOTE_CONTINUE once
// done;
// - NOTE_COMMAND, which passes the connection to the Sentry, as a session does.
#pragma once

#include "run/oci/config.h"
#include "run/oci/stand_in.h"
#include "run/oci/state.h"

struct supervisor_plan {
	struct config *config;
	struct state *state;
	int listener;
};

// For stand_in_start, with a plan as its context. It meets the command when it has joined its namespaces,
// when it has made the others, and when the program is loaded.
int supervisor_live(struct stand_in *self, void *context);

// The other end. -ESRCH if the container has stopped, and -ETIMEDOUT if its supervisor does not answer.
MUST_CHECK int supervisor_ask(const struct state *state, enum note_kind kind, int value, nanos patience);
