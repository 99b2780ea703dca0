// One line of a batch, checked and turned into what the library asks of a supervisor.
#pragma once

#include <jansson.h>

#include "base/failure.h"
#include "run/batch/lines.h"
#include "run/library/request.h"

struct entry {
	json_t *id;                     // a string or a number; NULL if the line has none
	struct sentryrun_policy policy; // the job's own part
	struct job job;
	struct buffer input;
	bool has_folder;
};

// `out` starts zeroed, and must be freed either way. After a failure it has its id, if that could be read.
MUST_CHECK int entry_parse(const struct line *line, struct entry *out, struct failure *failure);
void entry_free(struct entry *entry);
#define SCOPED_ENTRY __attribute__((cleanup(entry_free)))

// Adds the compact JSON of any value, in ASCII. A NULL value makes `out` fail.
void json_add_to(struct buffer *out, const json_t *value);
