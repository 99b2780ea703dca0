// The input is a git index. Whatever the reader visits must lie within it.
#include <string.h>

#include "base/log.h"
#include "gofer/fs/git/index.h"
#include "tests/fuzz/fuzz.h"

static int check_name(void *context, const char *name, mode_t mode, bool is_well_formed)
{
	const struct buffer *index = context;
	ASSERT(strlen(name) < index->length);
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED_BUFFER struct buffer index = {0};
	buffer_add(&index, data, size);
	ASSERT(git_index_visit(&index, check_name, &index) == 0);
	ASSERT(git_index_is_harmless(&index) || size > 0);
	return 0;
}
