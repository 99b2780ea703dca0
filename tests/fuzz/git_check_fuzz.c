// The checked copy of a git config. The input is the host's text, a NUL, and the workload's. The settings
// that may run something must be the host's, in the host's order.
#include <string.h>

#include "base/log.h"
#include "gofer/fs/git/check.h"
#include "gofer/fs/git/config.h"
#include "gofer/fs/git/settings.h"
#include "tests/fuzz/fuzz.h"

static bool refuse_pointer(void *context, enum git_role role, const char *target)
{
	return false;
}

static void add_doubtful_settings(const struct buffer *text, struct buffer *out)
{
	SCOPED_CONFIG_READER struct config_reader reader = {.at = buffer_text(text)};
	while (config_next_setting(&reader)) {
		const char *key = buffer_text(&reader.key), *value = buffer_text(&reader.value);
		if (!git_setting_is_harmless(key, value))
			buffer_printf(out, "%s=%s\n", key, value);
	}
	ASSERT(!reader.failed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const uint8_t *middle = memchr(data, '\0', size);
	if (!middle)
		return 0;
	SCOPED_BUFFER struct buffer present = {0}, wanted = {0}, copy = {0}, before = {0}, after = {0};
	buffer_add(&present, data, (size_t)(middle - data));
	buffer_add(&wanted, middle + 1, size - present.length - 1);
	if (!git_checked_copy(&(struct git_check){GIT_CONFIG, refuse_pointer, NULL}, &wanted, &present,
			      &copy))
		return 0;
	add_doubtful_settings(&present, &before);
	add_doubtful_settings(&copy, &after);
	ASSERT(strcmp(buffer_text(&before), buffer_text(&after)) == 0);
	return 0;
}
