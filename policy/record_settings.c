#include "policy/record_settings.h"

#include <string.h>

#include "base/alloc.h"
#include "base/escape.h"

int settings_set_on_deny(const struct source *source, const char *text)
{
	source->settings->kills_on_deny = strcmp(text, "kill") == 0;
	if (!source->settings->kills_on_deny && strcmp(text, "continue") != 0)
		return refuse(source->failure, "\"%s\" is neither continue nor kill", escaped(text).text);
	return 0;
}

int settings_set_denials(const struct source *source, const char *text)
{
	static const char *const names[] = {
		[DENIALS_LIVE] = "live", [DENIALS_END] = "end", [DENIALS_OFF] = "off"};
	for (enum denials_mode mode = DENIALS_LIVE; mode <= DENIALS_OFF; mode++) {
		if (strcmp(text, names[mode]) == 0) {
			source->settings->denials = mode;
			return 0;
		}
	}
	return refuse(source->failure, "\"%s\" is not live, end or off", escaped(text).text);
}

int settings_set_result(const struct source *source, const char *text)
{
	mem_free(TAKE(source->settings->result_path));
	return source_expand_path(source, text, &source->settings->result_path);
}

int settings_set_audit(const struct source *source, const char *text)
{
	mem_free(TAKE(source->settings->audit_path));
	return source_expand_path(source, text, &source->settings->audit_path);
}
