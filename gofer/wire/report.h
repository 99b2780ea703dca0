// What a helper tells the supervisor, for the result, the audit log and the list of denials. Each helper has
// a channel of its own, so none can speak for another, and a gofer's report is sent before the Sentry gets
// its answer, so the workload cannot suppress it. Texts are raw bytes: the supervisor escapes them.
//
//	if (report_is_wanted(REPORT_WRITE))
//		report_send(&(struct report){REPORT_WRITE, .op = "create", .target = host_path(...)});
//
// Safe from any thread. Host calls: sendmsg.
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

// With the fields that each one fills.
enum report_kind {
	// From a gofer, or from the Sentry for what it refuses without asking one; the supervisor then works
	// out the rule and the fix itself, and `value` says whether a write was to change a name.
	REPORT_DENY, // op ("read", "write", "resolve", "connect", "request"), target, rule, fix

	REPORT_FAILURE, // detail: what the helper has logged as an error

	// From the file gofer.
	REPORT_WRITE, // op, target: a host path that changed. The supervisor keeps only the first of each.
	REPORT_HOLD,  // op, target, rule

	// From the net gofer.
	REPORT_RESOLVE, // target: the name
	REPORT_CONNECT, // target: HOST:PORT; detail: the address that was dialled
	REPORT_REQUEST, // op: the method; target: HOST:PORT; detail: the path, without the query
	REPORT_SECRET,  // target: HOST:PORT; detail: the secret's name

	// From the Sentry.
	REPORT_MISS,        // op: see purpose.h; target: a path that no grant covers; value: how often
	REPORT_EXEC,        // target: the program; detail: its arguments, with REPORT_ARGUMENT_END after each
	REPORT_EXIT,        // value: the wait status
	REPORT_UNSUPPORTED, // target: the syscall; value: how often
	REPORT_LIMIT,       // value: the enum limit that was met
	REPORT_ACTIVE,      // see report_activity

	REPORT_KIND_COUNT,
};

#define REPORT_BIT(kind) (UINT32_C(1) << (kind))

// The process inside on whose behalf something happens. In a gofer it is the Sentry's unverified claim.
struct actor {
	int32_t pid; // 0 if unknown
	char name[16];
};

// A text that is NULL is empty. One beyond REPORT_MAX_TEXT is cut short.
struct report {
	enum report_kind kind;
	const char *op, *target, *detail;
	const char *rule; // a policy key, such as "network.allow"
	const char
		*fix; // flags and their values, unquoted, such as "--allow example.com"; empty if none helps
	int64_t value;
	const struct actor *actor; // NULL for report_actor()
};

#define REPORT_ARGUMENT_END "\x1f"
#define REPORT_MAX_TEXT (8 * KIB)
#define REPORT_MAX_SIZE (6 * REPORT_MAX_TEXT)

// Ask first wherever making the texts costs anything.
bool report_is_wanted(enum report_kind kind);
// Does nothing if the kind is not wanted. Waits for the supervisor if that is behind, never for the reader of
// the audit log.
void report_send(const struct report *report);
// Waits to be killed, after a report upon which the supervisor ends the run.
_Noreturn void report_halt(void);
// The Sentry calls it whenever the workload does something. It costs nothing unless the supervisor has taken
// the sandbox for idle.
void report_activity(void);

// In a gofer, whose request this thread is serving; keep a copy with whatever outlasts the request. In the
// Sentry, the running task.
struct actor report_actor(void);

// Totals for the result. They lie in memory that the supervisor shares, so counting takes no host call, and
// nothing is lost if this process is killed.
enum tally {
	TALLY_SENT,     // by the net gofer: bytes from the workload to the outside
	TALLY_RECEIVED, // and back
	TALLY_DISK,     // by the Sentry: the most bytes that it had added to files
	TALLY_PTRACE,   // 1 if it traps syscalls with ptrace
	TALLY_COUNT,
};

void report_count(enum tally tally, uint64_t amount);

struct report_page {
	_Atomic uint64_t tallies[TALLY_COUNT];
	_Atomic uint32_t awaits_activity;
};

// Sets of REPORT_BITs.
struct report_wishes {
	uint32_t wanted;
	uint32_t fatal; // report_send does not return from these, so that the workload gets no further
};

// For the set-up of a process. `page` may be NULL.
void report_start(int channel, struct report_wishes wishes, struct report_page *page);
void report_set_actor_source(struct actor (*source)(void));
// For the wire, which carries the actor along with each request if anybody listens.
void report_set_thread_actor(struct actor actor);

// The supervisor's side. A message starts with the time at which it was sent. `out` points into the message
// and at `actor`; none of its texts is NULL.
MUST_CHECK bool report_decode(struct cursor *message, struct report *out, struct actor *actor);
