// The ids that an earlier output holds, for --resume. They lie in a hash table in a nameless temporary file,
// so that their number costs no memory.
#pragma once

#include <jansson.h>

#include "base/failure.h"

struct finished_ids {
	int fd; // -1 if there are none
	uint64_t slots, size;
};

// If stdout adds to that same file, a last line that was cut short is removed from it.
MUST_CHECK int finished_ids_load(struct finished_ids *ids, const char *path, struct failure *failure);

enum id_claim {
	ID_NEW,
	ID_FINISHED,
	ID_REPEATED, // more lines have it than results
};

// Call it once for each line. Gives one of those, or a negative errno.
MUST_CHECK int finished_ids_claim(const struct finished_ids *ids, const json_t *id);
