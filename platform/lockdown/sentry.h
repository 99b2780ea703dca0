// Confines the Sentry. The order is: crash_handler_install, sentry_enter_domain, platform_start,
// sentry_install_filter, and only then threads. So the stubs share its domain but not its filter.
#pragma once

#include "base/macros.h"

// Drops all privileges and enters a Landlock domain that grants nothing. Gives Landlock's version, 0 if the
// host has none, or a negative errno.
MUST_CHECK int sentry_enter_domain(void);
// The rules are in sentry_rules.c.
MUST_CHECK int sentry_install_filter(void);
