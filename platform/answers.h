// Answers that the Sentry leaves with a stub, so that the commonest harmless calls take no hand-over. They
// hold only what the workload could have asked for. A call that changes something leaves a note, which the
// Sentry takes for the request that it stands for: the workload can write all of this at any time.
//
// Also compiled into the stub.
#pragma once

#include <stdatomic.h>
#include <stdint.h>

enum {
	MAX_ANSWER_NOTES = 32,
	ANSWERED_SIGNALS = 64,
	ANSWERED_STATUS_SIZE = 144, // of struct stat
	REMEMBERED_FAILURES = 256,
	ANSWERED_DESCRIPTORS = 64, // those that have a bit in a set of descriptors
	MAX_LENT_CONTENT = 12288,
	// In `state`, whose other bits count the notes. The stub adds a note by compare-and-swap, and the
	// Sentry closes the answers by exchange, so each call is either seen as a note or made for real.
	ANSWERS_OPEN = 1 << 30,
};

// 0 for a descriptor that has none.
static inline uint64_t answered_bit(uint64_t fd)
{
	return fd < ANSWERED_DESCRIPTORS ? UINT64_C(1) << fd : 0;
}

enum answer_offer {
	OFFER_SIGNALS = 1 << 0,     // rt_sigprocmask and rt_sigaction
	OFFER_CLOSE = 1 << 1,       // of `fd`
	OFFER_STATUS = 1 << 2,      // fstat of `fd`
	OFFER_POSITION = 1 << 3,    // where `fd` stands, its flags, and that it is no terminal
	OFFER_FILE_END = 1 << 4,    // that `fd` has no more to read
	OFFER_LISTING_END = 1 << 5, // or to list
	OFFER_BREAK = 1 << 6,       // reading it
	OFFER_BREAK_ROOM = 1 << 7,  // moving it from `heap_floor` to `heap_limit`, in memory that is there
	OFFER_CONTENT = 1 << 8,     // reading the first `content_size` bytes of `fd`
	OFFER_ALL_CONTENT = 1 << 9, // and that there are no more
	OFFERS_OF_FILE = OFFER_CLOSE | OFFER_STATUS | OFFER_POSITION | OFFER_FILE_END | OFFER_LISTING_END |
			 OFFER_CONTENT | OFFER_ALL_CONTENT,
};

// An answer holds while the sandbox's epoch is this one, and the time-stamp counter is below `until`.
struct answer_term {
	uint64_t epoch, until;
};

// The kernel's struct sigaction.
struct answered_action {
	uint64_t handler, flags, restorer, mask;
};

struct answered_copy {
	uint32_t fd;
	uint32_t closes_on_exec;
};

struct answer_note {
	uint64_t number;
	uint64_t value; // the new mask, the signal, how much was read, or the call's first argument
	union {
		struct answered_action action;
		struct answered_copy copy; // of a descriptor, by fcntl
	};
};

struct remembered_failure {
	uint64_t question; // a hash of the call, its path and its flags
	struct answer_term term;
	int64_t result;
};

// A cache line that is written has to cross between two CPUs, so what changes with most calls lies in the
// first. The Sentry writes the rest only when it differs.
struct answers {
	_Alignas(64) _Atomic uint32_t state;
	uint32_t offers; // enum answer_offer
	int32_t fd;
	uint32_t content_size; // which lies in the mailbox's `writes`
	int64_t position;
	uint64_t open_fds;
	uint64_t folder_fds; // which may be closed, or copied to a number below `fd_limit`
	// If the call that just returned failed to find a path, the same call fails alike for this long.
	struct answer_term failure_term;
	int32_t file_flags, descriptor_flags;

	int32_t pid, tid;
	uint32_t uid, euid, gid, egid;
	uint64_t heap_end, heap_floor, heap_limit;
	uint64_t blocked;
	uint64_t audience; // of the bulletin's notices that are for it, or 0
	uint64_t stack_limits[2];
	uint32_t fd_limit;
	uint32_t known_action_flags;

	_Alignas(64) struct answer_term end_term;
	struct answer_term status_term; // and that of the content
	uint8_t status[ANSWERED_STATUS_SIZE];
	struct answer_note notes[MAX_ANSWER_NOTES];
	struct answered_action actions[ANSWERED_SIGNALS];
	uint64_t question; // from the stub: of the posted call, if it is about an absolute path; else 0
	// The stub's own. A question includes the thread's id, so what an earlier thread left here is
	// harmless.
	struct remembered_failure failures[REMEMBERED_FAILURES];
};
