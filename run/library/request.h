// How the library and sr-supervisor meet. That program is started as a helper is. Its control channel carries
// one NOTE_JOB, whose body is a request, and then NOTE_SIGNALs. Before it exits it writes to its answer file
// the exit status, as a byte, and the result, as a string.
//
// The command also attends its run: it stands in for it at a terminal. Its supervisor sends NOTE_PREPARED
// and launches on NOTE_DESCRIPTOR, which brings the terminal channel if there is one, or gives up on
// NOTE_TEXT. It then passes on the notes of job control both ways, and obeys NOTE_FREEZE. At a terminal it
// sends NOTE_ENDED, and waits for the host to hang up. Its result is empty.
#pragma once

#include "run/control.h"
#include "run/helper/helper.h"

// It has HELPER_STDIO_FD and HELPER_COLLECTION_FD as the Sentry does, and these.
enum {
	SUPERVISOR_HOST_FD = HELPER_PEER_FD, // a pidfd of the program that asks
	SUPERVISOR_ANSWER_FD = HELPER_NET_FD,
};

// A host that attends its run starts the supervisor itself, as spawn_helper would.
struct attendant {
	int (*start)(const void *context, const int descriptors[HELPER_FD_COUNT], pid_t *pid, int *control);
	const void *context;
};

struct sentryrun_policy {
	struct strings documents; // the texts of policy files
	struct strings files;     // the names of more of them
	struct strings flags;
	struct strings own_files; // absolute; protected as the policy's files are
	bool shows_current_folder;
	bool is_of_batch; // no flag raises a limit that the job has set
	bool is_resumed;  // that batch
	char *job_id;     // of its job, as JSON; else NULL
	struct attendant attendant;
};

struct request {
	struct sentryrun_policy policy;
	struct job job;
	struct strings environment;
};

void policy_lists_free(struct sentryrun_policy *policy);

// With the environment of this process.
void request_encode(const struct sentryrun_policy *policy, const struct job *job, struct buffer *out);
// 0, -EPROTO or -ENOMEM.
MUST_CHECK int request_decode(struct cursor *cursor, struct request *out);

// sentryrun_spawn, with what only a batch needs. `collection` may be -1.
struct sentryrun;
MUST_CHECK int request_spawn(const char *helper_folder, struct attendant attendant,
			     const struct buffer *request, const int stdio[3], int collection,
			     struct sentryrun **out);
// The control channel, which stays the run's.
int request_channel(const struct sentryrun *run);
// Of a run that has been waited for: whether its supervisor ended without an answer.
bool request_is_unanswered(const struct sentryrun *run);
