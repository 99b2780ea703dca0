#include "run/oci/profile.h"

#include <seccomp.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/host.h"

#define ARGUMENT_COUNT 6
#define LARGEST_ERRNO 4095
// Compiling takes time that grows faster than this does. Engines' own profiles have under 500.
#define MAX_RULES 2048
#define BINARY_TREE 2

// clang-format off
#define NAMED(name) {#name, name}
const struct choice profile_action_names[] = {
	NAMED(SCMP_ACT_ALLOW), {"SCMP_ACT_ERRNO", SCMP_ACT_ERRNO(0)}, NAMED(SCMP_ACT_KILL),
	NAMED(SCMP_ACT_KILL_PROCESS), NAMED(SCMP_ACT_KILL_THREAD), NAMED(SCMP_ACT_LOG),
	{"SCMP_ACT_TRACE", SCMP_ACT_TRACE(0)}, NAMED(SCMP_ACT_TRAP), {0},
};
const struct choice profile_operator_names[] = {
	NAMED(SCMP_CMP_EQ), NAMED(SCMP_CMP_GE), NAMED(SCMP_CMP_GT), NAMED(SCMP_CMP_LE), NAMED(SCMP_CMP_LT),
	NAMED(SCMP_CMP_MASKED_EQ), NAMED(SCMP_CMP_NE), {0},
};
// clang-format on

struct compilation {
	scmp_filter_ctx filter;
	uint32_t default_action;
	size_t rule_count;
};

struct conditions {
	struct scmp_arg_cmp items[ARGUMENT_COUNT];
	unsigned count;
	bool are_alternatives; // as runc reads two conditions on one argument
};

static uint32_t parse_action(struct field object, const char *key, const char *errno_key)
{
	const struct choice *action =
		field_choice(field_required(object, key), profile_action_names, "action");
	struct field number = field_member(object, errno_key);
	if (!action)
		return SCMP_ACT_KILL;
	if (action->value != SCMP_ACT_ERRNO(0) && action->value != SCMP_ACT_TRACE(0))
		return action->value;
	return action->value | (number.value ? (uint32_t)field_unsigned(number, LARGEST_ERRNO - 1) : EPERM);
}

static void parse_conditions(struct field list, struct conditions *out)
{
	unsigned seen = 0;
	if (field_count(list) > ARGUMENT_COUNT)
		field_refuse(list, "a rule has at most %d conditions", ARGUMENT_COUNT);
	for (size_t i = 0; i < field_count(list); i++) {
		struct field item = field_item(list, i);
		const struct choice *op =
			field_choice(field_required(item, "op"), profile_operator_names, "operator");
		unsigned index = (unsigned)field_unsigned(field_member(item, "index"), ARGUMENT_COUNT - 1);
		out->are_alternatives |= seen >> index & 1;
		seen |= 1U << index;
		out->items[out->count++] =
			(struct scmp_arg_cmp){index, op ? op->value : SCMP_CMP_EQ,
					      field_unsigned(field_member(item, "value"), UINT64_MAX),
					      field_unsigned(field_member(item, "valueTwo"), UINT64_MAX)};
	}
}

static int add_rule(const struct compilation *compilation, uint32_t action, int number,
		    const struct conditions *conditions)
{
	if (!conditions->are_alternatives)
		return seccomp_rule_add_array(compilation->filter, action, number, conditions->count,
					      conditions->items);
	int error = 0;
	for (unsigned i = 0; error == 0 && i < conditions->count; i++)
		error = seccomp_rule_add_array(compilation->filter, action, number, 1, &conditions->items[i]);
	return error;
}

// Profiles name the syscalls of every architecture, and of kernels newer than the library.
static void parse_rule(struct field rule, struct compilation *compilation)
{
	struct conditions conditions = {0};
	struct field names = field_required(rule, "names");
	uint32_t action = parse_action(rule, "action", "errnoRet");
	parse_conditions(field_member(rule, "args"), &conditions);
	for (size_t i = 0; i < field_count(names); i++) {
		struct field name = field_item(names, i);
		int number = seccomp_syscall_resolve_name(field_text(name));
		if (number < 0 || action == compilation->default_action)
			continue;
		int error = ++compilation->rule_count > MAX_RULES
				    ? -E2BIG
				    : add_rule(compilation, action, number, &conditions);
		if (error < 0)
			field_refuse(name, "cannot add a rule for it: %s", strerror(-error));
	}
}

static int export(scmp_filter_ctx filter, struct buffer *out)
{
	SCOPED_FD int file = (int)host_result(memfd_create("profile", MFD_CLOEXEC));
	int error = file < 0 ? file : seccomp_export_bpf(filter, file);
	if (error < 0)
		return error;
	long size = host_result(lseek(file, 0, SEEK_CUR));
	if (size < 0 || lseek(file, 0, SEEK_SET) < 0)
		return host_error();
	void *bytes = buffer_extend(out, (size_t)size);
	return bytes ? host_read_all(file, bytes, (size_t)size) : -ENOMEM;
}

// The architectures are passed over, since only x86-64 programs run at all.
void profile_compile(struct field profile, struct buffer *out)
{
	if (json_object_size(field_object(profile)) == 0)
		return;
	field_forbid(field_member(profile, "listenerPath"), "seccomp notifications are not supported");
	struct compilation compilation = {.default_action =
						  parse_action(profile, "defaultAction", "defaultErrnoRet")};
	compilation.filter = seccomp_init(compilation.default_action);
	if (!compilation.filter) {
		field_refuse(profile, "libseccomp does not take its default action");
		return;
	}
	seccomp_attr_set(compilation.filter, SCMP_FLTATR_CTL_OPTIMIZE, BINARY_TREE);
	struct field rules = field_member(profile, "syscalls");
	for (size_t i = 0; i < field_count(rules); i++)
		parse_rule(field_item(rules, i), &compilation);
	int error = profile.reading->error ? 0 : export(compilation.filter, out);
	if (error < 0)
		field_refuse(profile, "cannot compile it: %s", strerror(-error));
	seccomp_release(compilation.filter);
}
