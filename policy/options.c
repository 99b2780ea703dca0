#include "policy/options.h"

#include <string.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "policy/env_file.h"
#include "policy/file_settings.h"
#include "policy/limit_settings.h"
#include "policy/network_settings.h"
#include "policy/parse.h"
#include "policy/record_settings.h"
#include "policy/vm_settings.h"

static int add_grant_object(const struct source *source, enum path_use use, const struct field_value *values)
{
	return settings_add_path(source, &(struct path_request){.use = use,
								.path = (char *)values[0].text,
								.at = (char *)values[1].text,
								.optional = values[2].flag});
}

static int add_read_object(const struct source *source, const struct field_value *values)
{
	return add_grant_object(source, PATH_READ, values);
}

static int add_write_object(const struct source *source, const struct field_value *values)
{
	return add_grant_object(source, PATH_WRITE, values);
}

static int add_stage_object(const struct source *source, const struct field_value *values)
{
	return add_grant_object(source, PATH_STAGE, values);
}

static int add_scratch_object(const struct source *source, const struct field_value *values)
{
	return settings_add_path(source, &(struct path_request){.use = PATH_SCRATCH,
								.at = (char *)values[0].text,
								.noexec = values[1].flag});
}

static int add_variable_flag(const struct source *source, const char *text)
{
	size_t length = strcspn(text, "=");
	if (!text[length])
		return settings_pass_variable(source, text);
	SCOPED_MEM char *name = mem_strndup(text, length);
	return name ? settings_set_variable(source, name, text + length + 1) : out_of_memory(source->failure);
}

static int set_folder(const struct source *source, const char *text)
{
	mem_free(TAKE(source->settings->folder));
	return source_expand_path(source, text, &source->settings->folder);
}

static int set_platform(const struct source *source, const char *text)
{
	source->settings->use_seccomp = strcmp(text, "seccomp") == 0;
	source->settings->use_ptrace = strcmp(text, "ptrace") == 0;
	if (!source->settings->use_seccomp && !source->settings->use_ptrace)
		return refuse(source->failure, "\"%s\" is neither seccomp nor ptrace", escaped(text).text);
	return 0;
}

static int ignore_value(const struct source *source, const char *text)
{
	return 0;
}

#define SWITCH(name) \
	static int set_##name(const struct source *source, const char *text) \
	{ \
		source->settings->name = true; \
		return 0; \
	}

SWITCH(no_cwd)
SWITCH(trace)
SWITCH(stats)
SWITCH(quiet)
SWITCH(show_help)
SWITCH(show_version)

// clang-format off
const struct option_row option_rows[] = {
	{"files.read", "--read", 0, "PATH[:AT]", "show a file or folder read-only, at its own path or at AT",
	 SHAPE_LIST, .apply = settings_add_read, .apply_object = add_read_object,
	 .fields = {{"path", FIELD_TEXT}, {"at", FIELD_TEXT}, {"optional", FIELD_BOOLEAN}}},
	{"files.write", "--write", 0, "PATH[:AT]", "show it writable: changes reach the host at once",
	 SHAPE_LIST, .apply = settings_add_write, .apply_object = add_write_object,
	 .fields = {{"path", FIELD_TEXT}, {"at", FIELD_TEXT}, {"optional", FIELD_BOOLEAN}}},
	{"files.stage", "--stage", 0, "PATH[:AT]", "show it writable, but keep changes from the host",
	 SHAPE_LIST, .apply = settings_add_stage, .apply_object = add_stage_object,
	 .fields = {{"path", FIELD_TEXT}, {"at", FIELD_TEXT}, {"optional", FIELD_BOOLEAN}}},
	{NULL, "--changes", 0, "DIR", "keep staged and held changes in this new folder", .apply = settings_set_changes},
	{"files.scratch", "--scratch", 0, "AT[:noexec]", "add a private, empty folder",
	 SHAPE_LIST, .apply = settings_add_scratch, .apply_object = add_scratch_object,
	 .fields = {{"at", FIELD_TEXT}, {"noexec", FIELD_BOOLEAN}}},
	{"files.home", "--home", 0, "DIR", "use this folder, made if missing, as a home that lasts",
	 SHAPE_SINGLE, .apply = settings_set_home},
	{"files.rootfs", "--rootfs", 0, "DIR", "use an unpacked image, staged, for the host's programs",
	 SHAPE_SINGLE, .apply = settings_set_rootfs},
	{"files.deny", "--deny-path", 0, "GLOB", "refuse to read, write or move what matches",
	 SHAPE_LIST, .apply = settings_add_deny},
	{"files.undeny", "--undeny-path", 0, "GLOB", "lift a built-in denial, such as ~/.ssh",
	 SHAPE_LIST, .apply = settings_add_undeny},
	{"files.protect", "--protect", 0, "GLOB", "hold changes to what matches for review",
	 SHAPE_LIST, .apply = settings_add_protect},
	{"files.unprotect", "--unprotect", 0, "GLOB", "lift a built-in protection, such as .vscode",
	 SHAPE_LIST, .apply = settings_add_unprotect},
	{"files.gitconfig", .help = "keys of your git settings to copy into a made-up ~/.gitconfig",
	 .shape = SHAPE_LIST, .apply = settings_add_git_key},
	{"with", "--with", 0, "NAME,...", "add presets: node, python, rust, go, java, git",
	 SHAPE_LIST, .comes_first = true, .apply = settings_add_presets},
	{"extends", .help = "policy files that this one adds to",
	 .shape = SHAPE_LIST, .comes_first = true, .apply = policy_file_load},
	{"$schema", .help = "where editors find the schema; sentryrun ignores it", .apply = ignore_value},
	{NULL, "--no-cwd", 0, NULL, "do not show the current folder", .apply = set_no_cwd},
	{"network.allow", "--allow", 0, "HOST[:PORT]", "allow a name, *.name, address or CIDR (default: 80, 443)",
	 SHAPE_LIST, .apply = settings_add_allow, .apply_object = settings_add_allow_object,
	 .fields = {{"host", FIELD_TEXT}, {"methods", FIELD_LIST}, {"paths", FIELD_LIST}}},
	{"network.deny", "--deny-host", 0, "HOST[:PORT]", "refuse a host even if it is allowed; @FILE for a list",
	 SHAPE_LIST, .apply = settings_add_denied_host},
	{"network.private", "--allow-private", 0, "HOST", "allow a name that may resolve to a private address",
	 SHAPE_LIST, .apply = settings_add_private},
	{"network.hosts", "--add-host", 0, "NAME=ADDRESS", "pin a name, even to a private or loopback address",
	 SHAPE_MAP, .apply = settings_add_pin_flag, .apply_pair = settings_add_pin},
	{"network.dns", .help = "resolvers to ask instead of the host's, as ADDRESS[:PORT]",
	 .shape = SHAPE_LIST, .apply = settings_add_resolver},
	{"network.trust", "--trust", 0, "FILE", "trust more CA certificates, inside too",
	 SHAPE_LIST, .apply = settings_add_trust},
	{"network.publish", "--publish", 0, "HOSTPORT:PORT", "let the host reach a port inside; ADDRESS: may come first",
	 SHAPE_LIST, .apply = settings_add_published},
	{"network.sockets", "--socket", 0, "PATH", "pass on a Unix socket of the host's, such as an ssh-agent",
	 SHAPE_LIST, .apply = settings_add_socket},
	{"network.rate", "--net-rate", 0, "SIZE", "cap outbound bytes a second", SHAPE_SINGLE, .apply = settings_set_net_rate},
	{"network.upload", "--upload", 0, "SIZE", "cap outbound bytes in all", SHAPE_SINGLE, .apply = settings_set_upload},
	{"secrets", "--secret", 0, "NAME@HOST", "send $NAME to HOST[:PORT] alone; inside it is a placeholder",
	 SHAPE_MAP, .apply = settings_add_secret_flag, .apply_named_object = settings_add_secret,
	 .fields = {{"hosts", FIELD_LIST}, {"env", FIELD_TEXT}, {"file", FIELD_TEXT}, {"plaintext", FIELD_BOOLEAN},
		    {"placeholder", FIELD_TEXT}}},
	{"env.pass", .help = "variables of yours to pass on", .shape = SHAPE_LIST, .apply = settings_pass_variable},
	{"env.set", .help = "variables to set", .shape = SHAPE_MAP, .apply_pair = settings_set_variable},
	{NULL, "--env", 'e', "NAME[=VALUE]", "pass a variable on, or set it", .apply = add_variable_flag},
	{NULL, "--env-file", 0, "FILE", "pass on or set the variables that a file lists", .apply = env_file_load},
	{"limits.timeout", "--timeout", 0, "DURATION", "end the run after this long, such as 90s or 5m",
	 SHAPE_SINGLE, .apply = settings_set_timeout},
	{"limits.cpu_time", "--cpu-time", 0, "DURATION", "end it once it has used this much CPU",
	 SHAPE_SINGLE, .apply = settings_set_cpu_time},
	{"limits.cpus", "--cpus", 0, "N", "give it N cores' worth of CPU, such as 2 or 0.5",
	 SHAPE_SINGLE, .apply = settings_set_cpus},
	{"limits.memory", "--memory", 0, "SIZE", "end it past this memory (default: 3/4 of the host's)",
	 SHAPE_SINGLE, .apply = settings_set_memory},
	{"limits.processes", "--processes", 0, "N", "processes and threads at once (default: 4096)",
	 SHAPE_SINGLE, .apply = settings_set_processes},
	{"limits.open_files", "--open-files", 0, "N", "open files at once (default: 65536)",
	 SHAPE_SINGLE, .apply = settings_set_open_files},
	{"limits.disk", "--disk", 0, "SIZE", "bytes that it may add to files (default: 16G)",
	 SHAPE_SINGLE, .apply = settings_set_disk},
	{"limits.io_rate", "--io-rate", 0, "SIZE", "file bytes read and written a second",
	 SHAPE_SINGLE, .apply = settings_set_io_rate},
	{"limits.output", "--max-output", 0, "SIZE", "end it past this much on stdout and stderr",
	 SHAPE_SINGLE, .apply = settings_set_output},
	{"on_deny", "--on-deny", 0, "continue|kill", "kill ends the run at the first refusal",
	 SHAPE_SINGLE, .apply = settings_set_on_deny},
	{NULL, "--result", 0, "FILE", "write how the run ended, what it used and what was denied",
	 .apply = settings_set_result},
	{NULL, "--audit", 0, "FILE", "add a line of JSON for each event, as it happens", .apply = settings_set_audit},
	{NULL, "--denials", 0, "live|end|off", "when to show refusals on stderr", .apply = settings_set_denials},
	{"user", "--user", 0, "UID[:GID]", "who the workload believes it is; no right on the host",
	 SHAPE_SINGLE, .apply = settings_set_user},
	{NULL, "--policy", 0, "FILE", "read a JSON policy, which flags add to; implies --no-cwd",
	 .comes_first = true, .apply = policy_file_load},
	{NULL, "--learn", 0, "FILE", "write a policy that would allow what the run was refused",
	 .apply = settings_set_learn},
	{NULL, "--chdir", 'C', "DIR", "start in this folder of the sandbox", .apply = set_folder},
	{NULL, "--platform", 0, "seccomp|ptrace", "how syscalls are trapped (default: seccomp)", .apply = set_platform},
	{"isolation.vm", "--vm", 0, NULL, "run the sandbox inside a virtual machine, or not at all",
	 SHAPE_SWITCH, .apply = settings_set_vm},
	{NULL, "--vm-accel", 0, "kvm|tcg", "tcg emulates the machine, for tests and development",
	 .apply = settings_set_vm_accel},
	{NULL, "--vm-kernel", 0, "FILE", "boot this kernel instead of a packaged one", .apply = settings_set_vm_kernel},
	{NULL, "--trace", 0, NULL, "print each syscall on stderr", .apply = set_trace},
	{NULL, "--stats", 0, NULL, "print calls and time by syscall at the end", .apply = set_stats},
	{NULL, "--quiet", 'q', NULL, "print errors only, no notices", .apply = set_quiet},
	{NULL, "--help", 'h', NULL, "print this help", .apply = set_show_help},
	{NULL, "--version", 0, NULL, "print the version", .apply = set_show_version},
	{0},
};
// clang-format on
