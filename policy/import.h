// Turns the settings of sandbox-runtime (srt) into a policy. Where there is no equal, the policy is the
// stricter one, and a remark says so.
#pragma once

#include "policy/settings.h"

// `text` is normalized, and gets changed. source->origin is the file's name, already escaped.
MUST_CHECK int policy_import(const struct source *source, char *text, struct buffer *out,
			     struct strings *remarks);
