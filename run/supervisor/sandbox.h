// One sandbox, from its launch to its end: the Sentry and the gofers, which live and die together.
#pragma once

#include "base/failure.h"
#include "policy/policy.h"
#include "run/control.h"

struct record;
struct sandbox;
struct vm_plan;
struct watchdog;

// What the Sentry gets from the caller, borrowed for the length of the launch; -1 for one that it shall not
// have.
struct lent_descriptors {
	int stdio[3];
	int terminal_channel;
	int collection;
};

struct launch {
	const struct policy *policy;
	const struct job *job;
	const struct vm_plan *vm; // NULL for a sandbox on the host itself
	struct record *record;
	struct watchdog *watchdog;
	struct lent_descriptors lent;
	int tether; // of the janitor of the change folder, or -1
	bool quiet;
	bool files_by_stream; // as in struct helper_launch
};

MUST_CHECK int sandbox_start(const struct launch *launch, struct sandbox **out, struct failure *failure);

enum sandbox_state {
	SANDBOX_RUNNING,
	SANDBOX_BOOTED,      // its virtual machine, and nothing of the workload's has run yet; reported once
	SANDBOX_CREATED,     // the command awaits NOTE_START; reported once
	SANDBOX_STOPPED,     // the command was stopped by signal `value`; reported once
	SANDBOX_ENDED,       // by itself, with wait status `value`
	SANDBOX_NOT_STARTED, // executing the command gave errno `value`
	SANDBOX_BROKEN,      // one of our own processes ended
};

struct sandbox_event {
	enum sandbox_state state;
	int value;
};

// An epoll descriptor, readable when sandbox_poll has something new to say.
int sandbox_descriptor(const struct sandbox *sandbox);
// Never waits. After anything but RUNNING, BOOTED, CREATED and STOPPED, call sandbox_finish.
struct sandbox_event sandbox_poll(struct sandbox *sandbox);

// One of the notes to the Sentry.
void sandbox_send(struct sandbox *sandbox, enum note_kind kind, int value);
// Gives a session a connection on which a command will come. -EAGAIN if too many are waiting.
MUST_CHECK int sandbox_pass_connection(struct sandbox *sandbox, int connection);
// Stops or continues the workload on the host, which it cannot tell.
void sandbox_freeze(struct sandbox *sandbox, bool frozen);

// Ends whatever still runs, waits until it is gone, and frees the sandbox. Gives whether it was broken, which
// may show only now. Then `failure` says how; it is empty if the process that failed has said so itself.
bool sandbox_finish(struct sandbox *sandbox, struct failure *failure);
