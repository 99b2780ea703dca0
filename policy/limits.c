#include "policy/limits.h"

#include <jansson.h>
#include <stdio.h>

#include "base/clock.h"

enum measure {
	DURATION,
	CORES,
	SIZE,
	COUNT,
};

// Zero is refused where it could be taken for "no limit" and would let nothing run.
static const struct limit_kind {
	const char *key, *flag;
	enum measure measure;
	uint64_t least, by_default;
} kinds[LIMIT_COUNT] = {
	[LIMIT_TIMEOUT] = {"timeout", "--timeout", DURATION, MILLISECOND, UNLIMITED},
	[LIMIT_CPU_TIME] = {"cpu_time", "--cpu-time", DURATION, MILLISECOND, UNLIMITED},
	[LIMIT_CPUS] = {"cpus", "--cpus", CORES, ONE_CORE / 100, UNLIMITED},
	[LIMIT_MEMORY] = {"memory", "--memory", SIZE, 4 * MIB, UNLIMITED},
	[LIMIT_PROCESSES] = {"processes", "--processes", COUNT, 1, 4096},
	[LIMIT_OPEN_FILES] = {"open_files", "--open-files", COUNT, 4, 65536},
	[LIMIT_DISK] = {"disk", "--disk", SIZE, 0, 16 * GIB},
	[LIMIT_IO_RATE] = {"io_rate", "--io-rate", SIZE, KIB, UNLIMITED},
	[LIMIT_OUTPUT] = {"output", "--max-output", SIZE, 0, UNLIMITED},
};

const char *limit_key(enum limit limit)
{
	return kinds[limit].key;
}

const char *limit_flag(enum limit limit)
{
	return kinds[limit].flag;
}

static struct quantity_text text_of(enum measure measure, uint64_t value)
{
	if (measure == SIZE || value == UNLIMITED)
		return size_text(value);
	if (measure == DURATION)
		return duration_text(value);
	struct quantity_text out;
	snprintf(out.text, sizeof out.text, "%.16g", (double)value / (measure == CORES ? ONE_CORE : 1));
	return out;
}

struct quantity_text limit_text(const struct limits *limits, enum limit limit)
{
	return text_of(kinds[limit].measure, limits->value[limit]);
}

static int parse(enum measure measure, const char *text, bool is_file, uint64_t *out, struct failure *failure)
{
	if (measure == SIZE)
		return size_parse(text, is_file, out, failure);
	if (measure == DURATION)
		return duration_parse(text, out, failure);
	return measure == CORES ? thousandths_parse(text, out, failure) : count_parse(text, out, failure);
}

int limits_set(struct limits *limits, enum limit limit, const char *text, bool is_file,
	       struct failure *failure)
{
	const struct limit_kind *kind = &kinds[limit];
	uint64_t value;
	int error = parse(kind->measure, text, is_file, &value, failure);
	if (error < 0)
		return error;
	if (value < kind->least)
		return refuse(failure, "%s is too little: the least is %s; for no limit, say unlimited", text,
			      text_of(kind->measure, kind->least).text);
	limits->value[limit] = value;
	limits->is_given[limit] = true;
	return 0;
}

void limits_apply_defaults(struct limits *limits, uint64_t host_memory_bytes)
{
	for (size_t i = 0; i < LIMIT_COUNT; i++)
		if (!limits->is_given[i])
			limits->value[i] = kinds[i].by_default;
	if (!limits->is_given[LIMIT_MEMORY])
		limits->value[LIMIT_MEMORY] = host_memory_bytes / MIB * 3 / 4 * MIB;
}

static json_t *value_to_json(enum measure measure, uint64_t value)
{
	if (value == UNLIMITED)
		return json_string("unlimited");
	uint64_t unit = measure == DURATION ? SECOND : measure == CORES ? ONE_CORE : 1;
	return value % unit ? json_real((double)value / (double)unit)
			    : json_integer((json_int_t)(value / unit));
}

json_t *limits_to_json(const struct limits *limits)
{
	json_t *section = json_object();
	for (size_t i = 0; i < LIMIT_COUNT; i++) {
		if (json_object_set_new(section, kinds[i].key,
					value_to_json(kinds[i].measure, limits->value[i]))) {
			json_decref(section);
			return NULL;
		}
	}
	return section;
}
