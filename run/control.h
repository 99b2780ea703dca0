// What the supervisor and the Sentry say to each other: the job in the launch message, then notes
// both ways. The supervisor believes a note only as far as the workload could have caused it anyway.
#pragma once

#include <sys/resource.h>

#include "base/strings.h"
#include "platform/platform.h"

#define PARCEL_OVERHEAD 64

// Who a container's process is, where that is not left to the policy.
struct persona {
	bool is_set;
	bool no_new_privileges;
	uint32_t uid, gid;
	int32_t oom_score_adjustment;
	uint64_t effective, permitted, inheritable, bounding, ambient; // bit N is capability N
};

// What to run, and what a program inherits from its caller besides descriptors and environment.
struct job {
	struct strings command; // empty for a session
	char *folder; // where to start, if not in the policy's folder, from which it may be relative
	struct strings variables; // NAME=VALUE, over the policy's
	struct buffer files;      // for the home: each is a string, its relative name, and a blob
	struct strings collect;   // globs
	struct buffer groups;     // with a persona: its supplementary groups, each a u32
	struct buffer filter;     // a seccomp program that it runs under, or empty
	struct persona persona;
	struct job_options {
		uint32_t platform; // enum platform_kind
		uint32_t umask;
		uint64_t ignored_signals; // bit 0 is signal 1
		struct rlimit limits[RLIM_NLIMITS];
		uint64_t collect_limit;      // bytes; each file also counts its name and PARCEL_OVERHEAD
		uint64_t failing_allocation; // see syscalls/fault_injection.h; 0 for none
		bool trace, stats;
		bool is_in_vm;     // the Sentry
		bool can_suspend;  // the caller does job control
		bool awaits_start; // once its program is loaded, it reports NOTE_CREATED and waits for
				   // NOTE_START
	} options;
};

void job_encode(const struct job *job, struct buffer *out);
// 0, -EPROTO or -ENOMEM. Free it either way.
MUST_CHECK int job_decode(struct cursor *cursor, struct job *out);
void job_free(struct job *job);

enum note_kind {
	// To the Sentry.
	NOTE_SIGNAL,          // for the command
	NOTE_TERMINAL_SIGNAL, // raised by the caller's terminal, so for a whole foreground group
	NOTE_CONTINUE,        // the run goes on after NOTE_STOPPED
	NOTE_SIGNAL_ALL,      // for every process
	NOTE_START,           // after NOTE_CREATED
	// From the Sentry.
	NOTE_CREATED,     // see job_options.awaits_start
	NOTE_NOT_STARTED, // with the errno of executing the command
	NOTE_STOPPED,     // with the signal
	NOTE_ENDED,       // with the status, as wait gives it

	// From sr-vm, before any of those.
	NOTE_BOOTED,

	// A connection to a session opens with one of these five, which its supervisor reads.
	NOTE_DESCRIBE,
	NOTE_STOP,
	NOTE_PAUSE, // a container's only, as the next
	NOTE_RESUME,
	NOTE_COMMAND, // is passed on to the Sentry, with the connection as its descriptor
	// The Sentry then reads these from it, and from there on it serves as that command's control channel.
	NOTE_DESCRIPTOR, // with an enum command_descriptor, and the descriptor
	NOTE_JOB,        // with the encoded job as its body
	// To whoever is connected.
	NOTE_DESCRIPTION, // with a struct session_description as its body
	NOTE_TEXT,        // with a body for stderr
	NOTE_ABORTED,     // with the status to exit with

	// Between the command and its supervisor; see run/library/request.h.
	NOTE_PREPARED,
	NOTE_FREEZE, // with 1, or 0 to thaw; the descriptor that comes along is closed once that is done

	// To a session's client that has hung up, with a body for a terminal, should its command have failed.
	NOTE_DENIALS,
};

// After stdin, stdout and stderr.
enum command_descriptor {
	COMMAND_TERMINAL = 3,
	COMMAND_DESCRIPTOR_COUNT,
};

// The value of one with a body is the size of that.
struct note {
	uint32_t kind;
	int32_t value;
};

// Whether it is a NOTE_STOPPED with a signal that can stop a process.
bool note_tells_of_stop(struct note note);

// Zero a reader first; it keeps a note that has only partly arrived.
struct note_reader {
	struct note note;
	size_t filled;
};

// These never wait. Receiving gives 1 with a note, 0 if none has come yet, or a negative errno: -EPIPE if the
// other side is gone. With `descriptor` NULL, one that came along is dropped.
MUST_CHECK int note_receive(int fd, struct note_reader *reader, struct note *out, int *descriptor);
int note_send(int fd, enum note_kind kind, int value);
int note_send_descriptor(int fd, enum note_kind kind, int value, int descriptor);
// Sends all of a body of up to NOTE_SHORT_BODY bytes or nothing, even if another process writes there too.
int note_send_short(int fd, enum note_kind kind, const void *body, size_t size);
#define NOTE_SHORT_BODY (2 * KIB)

// These wait. A body replaces the content of `body`; one above `body_limit` is -EMSGSIZE.
MUST_CHECK int note_await(int fd, struct note *out, struct buffer *body, size_t body_limit, int *descriptor);
int note_send_patiently(int fd, enum note_kind kind, int value);
MUST_CHECK int note_send_long(int fd, enum note_kind kind, const struct buffer *body);
