// What the supervisor and the Sentry say to each other: the job in the launch message, then fixed-size notes
// both ways. The supervisor believes a note only as far as the workload could have caused it anyway.
#pragma once

#include <sys/resource.h>

#include "base/strings.h"
#include "platform/platform.h"

// What to run, and what a program inherits from its caller besides descriptors and environment.
struct job {
	struct strings command;
	struct job_options {
		uint32_t platform; // enum platform_kind
		uint32_t umask;
		uint64_t ignored_signals; // bit 0 is signal 1
		struct rlimit limits[RLIM_NLIMITS];
		bool trace, stats;
		bool can_suspend; // the caller does job control
	} options;
};

void job_encode(const struct job *job, struct buffer *out);
// 0, -EPROTO or -ENOMEM.
MUST_CHECK int job_decode(struct cursor *cursor, struct job *out);
void job_free(struct job *job);

enum note_kind {
	// To the Sentry.
	NOTE_SIGNAL,          // for the command
	NOTE_TERMINAL_SIGNAL, // raised by the caller's terminal, so for a whole foreground group
	NOTE_CONTINUE,        // the run goes on after NOTE_STOPPED
	// From the Sentry.
	NOTE_NOT_STARTED, // with the errno of executing the command
	NOTE_STOPPED,     // with the signal
	NOTE_ENDED,       // with the status, as wait gives it
};

struct note {
	uint32_t kind;
	int32_t value;
};

// Neither waits. Zero a reader first; it keeps a note that has only partly arrived.
struct note_reader {
	struct note note;
	size_t filled;
};

// 1 with a note, 0 if none has come yet, or a negative errno: -EPIPE if the other side is gone.
MUST_CHECK int note_receive(int fd, struct note_reader *reader, struct note *out);
int note_send(int fd, enum note_kind kind, int value);
