#include "policy/limit_settings.h"

#define LIMIT_OPTION(name, limit) \
	int settings_set_##name(const struct source *source, const char *text) \
	{ \
		return limits_set(&source->settings->limits, limit, text, source->is_file, source->failure); \
	}

LIMIT_OPTION(timeout, LIMIT_TIMEOUT)
LIMIT_OPTION(cpu_time, LIMIT_CPU_TIME)
LIMIT_OPTION(cpus, LIMIT_CPUS)
LIMIT_OPTION(memory, LIMIT_MEMORY)
LIMIT_OPTION(processes, LIMIT_PROCESSES)
LIMIT_OPTION(open_files, LIMIT_OPEN_FILES)
LIMIT_OPTION(disk, LIMIT_DISK)
LIMIT_OPTION(io_rate, LIMIT_IO_RATE)
LIMIT_OPTION(output, LIMIT_OUTPUT)
