// The keys and flags for limits. Each is a row's function in policy/options.c.
#pragma once

#include "policy/settings.h"

MUST_CHECK int settings_set_timeout(const struct source *source, const char *text);
MUST_CHECK int settings_set_cpu_time(const struct source *source, const char *text);
MUST_CHECK int settings_set_cpus(const struct source *source, const char *text);
MUST_CHECK int settings_set_memory(const struct source *source, const char *text);
MUST_CHECK int settings_set_processes(const struct source *source, const char *text);
MUST_CHECK int settings_set_open_files(const struct source *source, const char *text);
MUST_CHECK int settings_set_disk(const struct source *source, const char *text);
MUST_CHECK int settings_set_io_rate(const struct source *source, const char *text);
MUST_CHECK int settings_set_output(const struct source *source, const char *text);
