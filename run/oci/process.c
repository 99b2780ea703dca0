#include "run/oci/process.h"

#include <limits.h>
#include <linux/capability.h>
#include <string.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "policy/variables.h"

#define DEFAULT_UMASK 022
// No engine gives these unless it is asked for everything, and they have no use but on the host.
#define HOST_CAPABILITIES (UINT64_C(1) << CAP_SYS_MODULE | UINT64_C(1) << CAP_SYS_RAWIO)

// clang-format off
#define CAP(name) {"CAP_" #name, CAP_##name}
const struct choice capability_names[] = {
	CAP(CHOWN), CAP(DAC_OVERRIDE), CAP(DAC_READ_SEARCH), CAP(FOWNER), CAP(FSETID), CAP(KILL), CAP(SETGID),
	CAP(SETUID), CAP(SETPCAP), CAP(LINUX_IMMUTABLE), CAP(NET_BIND_SERVICE), CAP(NET_BROADCAST),
	CAP(NET_ADMIN), CAP(NET_RAW), CAP(IPC_LOCK), CAP(IPC_OWNER), CAP(SYS_MODULE), CAP(SYS_RAWIO),
	CAP(SYS_CHROOT), CAP(SYS_PTRACE), CAP(SYS_PACCT), CAP(SYS_ADMIN), CAP(SYS_BOOT), CAP(SYS_NICE),
	CAP(SYS_RESOURCE), CAP(SYS_TIME), CAP(SYS_TTY_CONFIG), CAP(MKNOD), CAP(LEASE), CAP(AUDIT_WRITE),
	CAP(AUDIT_CONTROL), CAP(SETFCAP), CAP(MAC_OVERRIDE), CAP(MAC_ADMIN), CAP(SYSLOG), CAP(WAKE_ALARM),
	CAP(BLOCK_SUSPEND), CAP(AUDIT_READ), CAP(PERFMON), CAP(BPF), CAP(CHECKPOINT_RESTORE), {0},
};

#define RLIMIT(name) {"RLIMIT_" #name, RLIMIT_##name}
static const struct choice rlimit_names[] = {
	RLIMIT(CPU), RLIMIT(FSIZE), RLIMIT(DATA), RLIMIT(STACK), RLIMIT(CORE), RLIMIT(RSS), RLIMIT(NPROC),
	RLIMIT(NOFILE), RLIMIT(MEMLOCK), RLIMIT(AS), RLIMIT(LOCKS), RLIMIT(SIGPENDING), RLIMIT(MSGQUEUE),
	RLIMIT(NICE), RLIMIT(RTPRIO), RLIMIT(RTTIME), {0},
};
// clang-format on

// One that is newer than we are cannot be granted, which the specification makes no error.
static uint64_t parse_capability_set(struct field list)
{
	uint64_t set = 0;
	for (size_t i = 0; i < field_count(list); i++) {
		struct field item = field_item(list, i);
		const struct choice *known = choice_find(capability_names, field_text(item));
		set |= known ? UINT64_C(1) << known->value : 0;
		if (set & HOST_CAPABILITIES)
			field_refuse(item, "%s means privileged mode, which a sandbox cannot have",
				     escaped(field_text(item)).text);
	}
	return set;
}

static void parse_persona(struct field process, struct job *job)
{
	struct field user = field_member(process, "user"), sets = field_member(process, "capabilities");
	struct persona *persona = &job->persona;
	persona->is_set = true;
	persona->uid = field_id(field_member(user, "uid"));
	persona->gid = field_id(field_member(user, "gid"));
	persona->no_new_privileges = field_flag(field_member(process, "noNewPrivileges"));
	persona->oom_score_adjustment =
		(int32_t)field_signed(field_member(process, "oomScoreAdj"), -1000, 1000);
	persona->bounding = parse_capability_set(field_member(sets, "bounding"));
	persona->effective = parse_capability_set(field_member(sets, "effective"));
	persona->permitted = parse_capability_set(field_member(sets, "permitted"));
	persona->inheritable = parse_capability_set(field_member(sets, "inheritable"));
	persona->ambient = parse_capability_set(field_member(sets, "ambient")) & persona->permitted &
			   persona->inheritable;

	struct field groups = field_member(user, "additionalGids"), mask = field_member(user, "umask");
	if (field_count(groups) > NGROUPS_MAX)
		field_refuse(groups, "a process has at most %d groups", NGROUPS_MAX);
	for (size_t i = 0; i < field_count(groups); i++)
		buffer_add_u32(&job->groups, field_id(field_item(groups, i)));
	field_check_memory(groups, !job->groups.failed);
	job->options.umask = mask.value ? (uint32_t)field_unsigned(mask, 0777) : DEFAULT_UMASK;
}

static void parse_rlimits(struct field list, struct rlimit limits[RLIM_NLIMITS])
{
	bool is_named[RLIM_NLIMITS] = {0};
	for (int resource = 0; resource < RLIM_NLIMITS; resource++)
		getrlimit(resource, &limits[resource]);
	for (size_t i = 0; i < field_count(list); i++) {
		struct field item = field_item(list, i);
		const struct choice *type = field_choice(field_required(item, "type"), rlimit_names, "limit");
		if (!type)
			return;
		struct rlimit *limit = &limits[type->value];
		limit->rlim_cur = field_unsigned(field_member(item, "soft"), UINT64_MAX);
		limit->rlim_max = field_unsigned(field_member(item, "hard"), UINT64_MAX);
		if (limit->rlim_cur > limit->rlim_max)
			field_refuse(item, "the soft limit of %s is above the hard one", type->name);
		if (is_named[type->value])
			field_refuse(item, "%s is given twice", type->name);
		is_named[type->value] = true;
	}
}

// The message leaves out the entry, which may be a secret.
static void parse_environment(struct field list, struct strings *out)
{
	for (size_t i = 0; i < field_count(list); i++) {
		struct field item = field_item(list, i);
		const char *entry = field_text(item);
		if (entry[0] == '=' || !strchr(entry, '='))
			field_refuse(item, "expected NAME=VALUE");
		else
			field_check_memory(item, variables_put(out, entry) == 0);
	}
}

void process_parse(struct field process, struct oci_process *out)
{
	struct job *job = &out->job;
	struct field arguments = field_required(process, "args");
	field_strings(arguments, &job->command);
	if (job->command.count == 0 || !job->command.items[0][0])
		field_refuse(arguments, "it must name a program");
	job->folder = mem_strdup(field_absolute_path(field_required(process, "cwd")));
	field_check_memory(process, job->folder != NULL);
	job->options.awaits_start = true;
	parse_environment(field_member(process, "env"), &job->variables);
	parse_persona(process, job);
	parse_rlimits(field_member(process, "rlimits"), job->options.limits);

	struct field size = field_member(process, "consoleSize");
	out->has_terminal = field_flag(field_member(process, "terminal"));
	out->console_size.ws_row = (unsigned short)field_unsigned(field_member(size, "height"), USHRT_MAX);
	out->console_size.ws_col = (unsigned short)field_unsigned(field_member(size, "width"), USHRT_MAX);
	out->adjusts_oom_score = field_member(process, "oomScoreAdj").value != NULL;

	static const char *const scheduling[] = {"scheduler", "ioPriority", "execCPUAffinity"};
	for (size_t i = 0; i < ARRAY_SIZE(scheduling); i++)
		field_forbid(field_member(process, scheduling[i]),
			     "a sandbox's processes cannot be scheduled one by one");
}
