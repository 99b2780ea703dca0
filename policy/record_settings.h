// The keys and flags for what is recorded of a run, and for what a denial does. Each is a row's function in
// policy/options.c.
#pragma once

#include "policy/settings.h"

MUST_CHECK int settings_set_on_deny(const struct source *source, const char *text);
MUST_CHECK int settings_set_denials(const struct source *source, const char *text);
MUST_CHECK int settings_set_result(const struct source *source, const char *text);
MUST_CHECK int settings_set_audit(const struct source *source, const char *text);
