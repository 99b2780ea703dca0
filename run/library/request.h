// How the library and sr-supervisor meet. That program is started as a helper is. Its control channel carries
// one NOTE_JOB, whose body is a request, and then NOTE_SIGNALs. Before it exits it writes to its answer file
// the exit status, as a byte, and the result, as a string.
#pragma once

#include "run/control.h"
#include "run/helper.h"

// It has HELPER_STDIO_FD and HELPER_COLLECTION_FD as the Sentry does, and these.
enum {
	SUPERVISOR_HOST_FD = HELPER_PEER_FD, // a pidfd of the program that asks
	SUPERVISOR_ANSWER_FD = HELPER_NET_FD,
};

struct sentryrun_policy {
	struct strings documents; // the texts of policy files
	struct strings files;     // the names of more of them
	struct strings flags;
	struct strings own_files; // absolute; protected as the policy's files are
	// Shows the current folder as the command does, and lets no flag raise a limit that the job has set.
	bool is_of_batch;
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
MUST_CHECK int request_spawn(const char *helper_folder, const struct buffer *request, const int stdio[3],
			     int collection, struct sentryrun **out);
