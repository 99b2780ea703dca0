// What the Sentry tells the supervisor of the workload. Each call returns at once if nobody wants to know,
// and none sleeps.
#pragma once

#include "base/hash.h"
#include "gofer/wire/report.h"
#include "sentry/vfs/path.h"

struct ip_endpoint;
struct packed_strings;
struct process;

// While it lasts, whatever this fiber causes is put down to one process.
struct acting {
	struct hash_node by_fiber;
	struct fiber *fiber;
	const struct task *task; // or else:
	struct actor actor;
};

// Whether reports have to name a process.
bool witness_is_needed(void);
void witness_begin(struct acting *acting, const struct task *task);
void witness_end(struct acting *acting);
// As fiber_start, for work that goes on in the name of whoever is acting now.
MUST_CHECK struct fiber *witness_start_fiber(void (*body)(void *), void *argument);

void witness_exec(struct task *task, const char *path, const struct packed_strings *arguments);
void witness_exit(const struct process *process);
// A write that a read-only mount refused: to the file at `path`, or to `name` in that folder.
void witness_refused_write(const struct path *path, const struct name *name);
// A name or an address that was asked for in a sandbox with no network.
void witness_refused_name(const char *name);
void witness_refused_address(const struct ip_endpoint *endpoint);

// These two come thick and fast, so they are counted here and sent in batches.
// `name` is missing in a folder that may hide one of the host's, and `rest` of the path follows it.
void witness_miss(const struct path *folder, struct name name, const char *rest, enum purpose purpose);
void witness_unsupported(const char *syscall);
