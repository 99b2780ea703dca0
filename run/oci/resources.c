#include "run/oci/resources.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/array.h"
#include "base/escape.h"
#include "base/text.h"

#define DEFAULT_CPU_PERIOD 100000
#define LARGEST_CPU_PERIOD 1000000
#define LARGEST_CPU_QUOTA (INT64_MAX / ONE_CORE)
#define LEAST_CORES (ONE_CORE / 100)
// Our own threads and spare stubs count as tasks on the host.
#define HELPER_TASKS 1024

// Takes over `value`. `required_by` may be NULL.
static void add_setting(struct field field, struct resources *out, int version, const char *file, char *value,
			const char *required_by)
{
	struct cgroup_setting setting = {version, mem_strdup(file), value,
					 required_by ? mem_strdup(required_by) : NULL};
	if (setting.file && value && (setting.required_by || !required_by) &&
	    array_append(out->settings, out->setting_count, setting) == 0)
		return;
	field_check_memory(field, false);
	mem_free(setting.file);
	mem_free(value);
	mem_free(setting.required_by);
}

static void add_number(struct field field, struct resources *out, int version, const char *file,
		       int64_t value)
{
	add_setting(field, out, version, file, mem_printf("%" PRId64, value), NULL);
}

static void lower_limit(struct field field, struct limits *limits, enum limit limit, const char *text)
{
	struct limits asked = {0};
	struct failure failure;
	if (limits_set(&asked, limit, text, true, &failure) < 0) {
		field_refuse(field, "%.*s", (int)strcspn(failure.text, ";"), failure.text);
	} else if (!limits->is_given[limit] || asked.value[limit] < limits->value[limit]) {
		limits->value[limit] = asked.value[limit];
		limits->is_given[limit] = true;
	}
}

// Engines write 0 for "not given", and -1 for "no limit".
static int64_t amount_of(struct field field)
{
	return field_signed(field, -1, INT64_MAX);
}

static void parse_memory(struct field memory, struct resources *out, struct limits *limits)
{
	struct field limit = field_member(memory, "limit");
	int64_t bytes = amount_of(limit), with_swap = amount_of(field_member(memory, "swap"));
	int64_t reserved = amount_of(field_member(memory, "reservation"));
	if (bytes > 0) {
		struct quantity_text text;
		snprintf(text.text, sizeof text.text, "%" PRId64, bytes);
		lower_limit(limit, limits, LIMIT_MEMORY, text.text);
		add_number(memory, out, 1, "memory.limit_in_bytes", bytes);
		add_number(memory, out, 2, "memory.max", bytes);
	}
	if (bytes > 0 && with_swap >= bytes) {
		add_number(memory, out, 1, "memory.memsw.limit_in_bytes", with_swap);
		add_number(memory, out, 2, "memory.swap.max", with_swap - bytes);
	}
	if (reserved > 0) {
		add_number(memory, out, 1, "memory.soft_limit_in_bytes", reserved);
		add_number(memory, out, 2, "memory.low", reserved);
	}
	field_forbid(field_member(memory, "disableOOMKiller"), "a sandbox always ends at its memory limit");
}

static void parse_cpu_quota(struct field cpu, struct resources *out, struct limits *limits)
{
	struct field quota = field_member(cpu, "quota");
	int64_t time = field_signed(quota, -1, LARGEST_CPU_QUOTA);
	int64_t period = field_signed(field_member(cpu, "period"), 0, LARGEST_CPU_PERIOD);
	if (time <= 0)
		return;
	period = period ? period : DEFAULT_CPU_PERIOD;
	int64_t cores = max_i64(time * ONE_CORE / period, LEAST_CORES);
	struct quantity_text text;
	snprintf(text.text, sizeof text.text, "%" PRId64 ".%03d", cores / ONE_CORE, (int)(cores % ONE_CORE));
	lower_limit(quota, limits, LIMIT_CPUS, text.text);
	add_number(cpu, out, 1, "cpu.cfs_period_us", period);
	add_number(cpu, out, 1, "cpu.cfs_quota_us", time);
	add_setting(cpu, out, 2, "cpu.max", mem_printf("%" PRId64 " %" PRId64, time, period), NULL);
}

// Maps one range onto that of the weights of cgroup v2.
static int64_t weight_of(int64_t value, int64_t least, int64_t largest)
{
	return 1 + (min_i64(max_i64(value, least), largest) - least) * 9999 / (largest - least);
}

static void parse_cpu(struct field cpu, struct resources *out, struct limits *limits)
{
	parse_cpu_quota(cpu, out, limits);
	int64_t shares = amount_of(field_member(cpu, "shares"));
	if (shares > 0) {
		add_number(cpu, out, 1, "cpu.shares", shares);
		add_number(cpu, out, 2, "cpu.weight", weight_of(shares, 2, 262144));
	}
	static const char *const sets[][2] = {{"cpus", "cpuset.cpus"}, {"mems", "cpuset.mems"}};
	for (size_t i = 0; i < ARRAY_SIZE(sets); i++) {
		struct field set = field_member(cpu, sets[i][0]);
		for (int version = 1; version <= 2 && *field_text(set); version++)
			add_setting(set, out, version, sets[i][1], mem_strdup(field_text(set)), set.path);
	}
	field_forbid(field_member(cpu, "realtimeRuntime"), "a sandbox has no real-time scheduling");
}

static void parse_pids(struct field pids, struct resources *out, struct limits *limits)
{
	struct field limit = field_member(pids, "limit");
	int64_t tasks = min_i64(amount_of(limit), INT32_MAX);
	if (tasks <= 0)
		return;
	struct quantity_text text;
	snprintf(text.text, sizeof text.text, "%" PRId64, tasks);
	lower_limit(limit, limits, LIMIT_PROCESSES, text.text);
	for (int version = 1; version <= 2; version++)
		add_number(pids, out, version, "pids.max", tasks + HELPER_TASKS);
}

static void parse_block_io(struct field io, struct resources *out)
{
	static const struct {
		const char *key, *file, *word;
	} throttles[] = {
		{"throttleReadBpsDevice", "blkio.throttle.read_bps_device", "rbps"},
		{"throttleWriteBpsDevice", "blkio.throttle.write_bps_device", "wbps"},
		{"throttleReadIOPSDevice", "blkio.throttle.read_iops_device", "riops"},
		{"throttleWriteIOPSDevice", "blkio.throttle.write_iops_device", "wiops"},
	};
	int64_t weight = amount_of(field_member(io, "weight"));
	if (weight > 0) {
		add_number(io, out, 1, "blkio.weight", weight);
		add_number(io, out, 2, "io.weight", weight_of(weight, 10, 1000));
	}
	for (size_t kind = 0; kind < ARRAY_SIZE(throttles); kind++) {
		struct field list = field_member(io, throttles[kind].key);
		for (size_t i = 0; i < field_count(list); i++) {
			struct field item = field_item(list, i);
			uint32_t major = field_id(field_member(item, "major"));
			uint32_t minor = field_id(field_member(item, "minor"));
			uint64_t rate = field_unsigned(field_member(item, "rate"), UINT64_MAX);
			add_setting(item, out, 1, throttles[kind].file,
				    mem_printf("%u:%u %" PRIu64, major, minor, rate), list.path);
			add_setting(item, out, 2, "io.max",
				    mem_printf("%u:%u %s=%" PRIu64, major, minor, throttles[kind].word, rate),
				    list.path);
		}
	}
}

// The files that start with "cgroup." would move, freeze or kill processes.
static void parse_unified(struct field files, struct resources *out)
{
	const char *name;
	json_t *value;
	json_object_foreach(field_object(files), name, value)
	{
		struct field file = field_member(files, name);
		if (strchr(name, '/') || !strchr(name, '.') || name[0] == '.' ||
		    text_starts_with(name, "cgroup."))
			field_refuse(file, "this is not a controller's file");
		add_setting(file, out, 2, name, mem_strdup(field_text(file)), file.path);
	}
}

// A rule for one device opens nothing here, where no device is the host's.
static void check_device_rules(struct field list)
{
	for (size_t i = 0; i < field_count(list); i++) {
		struct field rule = field_item(list, i), major = field_member(rule, "major");
		const char *access = field_text(field_member(rule, "access"));
		if (field_flag(field_member(rule, "allow")) && (!major.value || amount_of(major) < 0) &&
		    strcmp(access, "m") != 0)
			field_refuse(rule, "access to every device means privileged mode, which a sandbox "
					   "cannot have");
	}
}

static void parse_cgroups_path(struct field field, struct resources *out)
{
	out->cgroups_path = field_text(field);
	for (const char *part = out->cgroups_path; *part; part += strspn(part, "/:")) {
		size_t length = strcspn(part, "/:");
		if (length == 2 && strncmp(part, "..", 2) == 0)
			field_refuse(field, "\"%s\" leads out of the cgroups",
				     escaped(out->cgroups_path).text);
		part += length;
	}
}

void resources_parse(struct field section, struct resources *out, struct limits *limits)
{
	struct field resources = field_member(section, "resources");
	parse_cgroups_path(field_member(section, "cgroupsPath"), out);
	check_device_rules(field_member(resources, "devices"));
	parse_memory(field_member(resources, "memory"), out, limits);
	parse_cpu(field_member(resources, "cpu"), out, limits);
	parse_pids(field_member(resources, "pids"), out, limits);
	parse_block_io(field_member(resources, "blockIO"), out);
	parse_unified(field_member(resources, "unified"), out);
	field_forbid(field_member(resources, "network"),
		     "classes and priorities of traffic are not supported");
}

void resources_free(struct resources *resources)
{
	for (size_t i = 0; i < resources->setting_count; i++) {
		mem_free(resources->settings[i].file);
		mem_free(resources->settings[i].value);
		mem_free(resources->settings[i].required_by);
	}
	mem_free(resources->settings);
	*resources = (struct resources){0};
}
