// One job of a batch, from its start to its line of output.
#pragma once

#include "base/list.h"
#include "run/batch/entry.h"

enum capture_kind {
	CAPTURE_STDOUT,
	CAPTURE_STDERR,
	CAPTURE_COLLECTION,
	CAPTURE_COUNT,
};

// What has come through one of the job's pipes. What is beyond the limit is read and dropped.
struct capture {
	int fd; // -1 after its end
	struct buffer bytes;
	bool is_cut;
};

struct running_job {
	struct list_node link;
	json_t *id;
	struct sentryrun *run;
	struct capture captures[CAPTURE_COUNT];
	size_t keep; // bytes of each
	bool collects;
};

// Takes over the entry's id if it succeeds.
MUST_CHECK int running_job_start(struct entry *entry, const char *helper_folder, size_t keep,
				 struct running_job **out);
// Reads once from that pipe, without waiting. False if it had nothing.
bool running_job_read(struct running_job *job, enum capture_kind kind);
// Once it has ended: adds its line, and says whether it was run, and not refused or broken.
bool running_job_describe(struct running_job *job, struct buffer *out);
// Kills it if it still runs.
void running_job_free(struct running_job *job);

// Adds the line of a job that could not be started. `id` may be NULL.
void refused_job_describe(json_t *id, const char *code, const struct failure *failure, struct buffer *out);
