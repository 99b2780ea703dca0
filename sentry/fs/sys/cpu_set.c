#include "sentry/fs/sys/cpu_set.h"

#include "sentry/task/machine.h"

static bool holds(const uint64_t *set, unsigned cpu)
{
	return cpu < machine()->cpu_count && set[cpu / 64] >> cpu % 64 & 1;
}

void cpu_set_add_list(struct buffer *out, const uint64_t *set)
{
	const char *separator = "";
	for (unsigned cpu = 0; cpu < machine()->cpu_count; cpu++) {
		if (!holds(set, cpu))
			continue;
		if (!cpu || !holds(set, cpu - 1))
			buffer_printf(out, "%s%u", separator, cpu);
		else if (!holds(set, cpu + 1))
			buffer_printf(out, "-%u", cpu);
		separator = ",";
	}
	buffer_add_text(out, "\n");
}

void cpu_set_add_mask(struct buffer *out, const uint64_t *set)
{
	for (unsigned digit = (machine()->cpu_count + 3) / 4; digit-- > 0;) {
		unsigned value = 0;
		for (unsigned bit = 0; bit < 4; bit++)
			value |= (unsigned)holds(set, digit * 4 + bit) << bit;
		buffer_printf(out, digit && digit % 8 == 0 ? "%x," : "%x", value);
	}
	buffer_add_text(out, "\n");
}
