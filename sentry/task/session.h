// Process groups and sessions. Each is known by its id while it has a member; a reference keeps only the
// struct, and its id from being given out again. Nothing here sleeps.
#pragma once

#include <sys/types.h>

#include "base/hash.h"
#include "base/ref.h"

struct process;
struct task;

struct session {
	struct ref ref;
	pid_t id;
	// The controlling terminal. The terminal code sets both fields and clears them; `leader_exited` is
	// called, if there is a terminal, when the session's leader ends. It may sleep.
	struct tty *tty;
	void (*leader_exited)(struct session *session);
	struct hash_node by_id;
};

struct process_group {
	struct ref ref;
	pid_t id;
	struct session *session;
	struct list members; // of processes, by group_link
	struct hash_node by_id;
};

// The puts take NULL.
struct session *session_get(struct session *session);
void session_put(struct session *session);
struct process_group *process_group_get(struct process_group *group);
void process_group_put(struct process_group *group);

// Borrowed; NULL if no process is in it.
struct process_group *process_group_find(pid_t id);
// Whether no member has a parent in another group of the same session.
bool process_group_is_orphaned(const struct process_group *group);
// Borrowed; NULL once the process is reaped.
struct session *process_session(const struct process *process);
bool process_leads_session(const struct process *process);

// setpgid and setsid.
MUST_CHECK int process_set_group(struct process *caller, pid_t pid, pid_t group_id);
MUST_CHECK int process_start_session(struct process *process);
