// The commands that describe the runtime: spec writes a config.json to start from, and features says what one
// may hold.
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "base/host.h"
#include "policy/json.h"
#include "run/oci/annotation.h"
#include "run/oci/commands.h"
#include "run/oci/mounts.h"
#include "run/oci/profile.h"
#include "run/version.h"

static json_t *sample_process(void)
{
	json_t *set = json_pack("[sss]", "CAP_AUDIT_WRITE", "CAP_KILL", "CAP_NET_BIND_SERVICE");
	return json_pack("{sb s{si si} s[s] s[ss] ss s{sO sO so} s[{ss si si}] sb}", "terminal", true, "user",
			 "uid", 0, "gid", 0, "args", "sh", "env",
			 "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "TERM=xterm",
			 "cwd", "/", "capabilities", "bounding", set, "effective", set, "permitted", set,
			 "rlimits", "type", "RLIMIT_NOFILE", "soft", 1024, "hard", 1024, "noNewPrivileges",
			 true);
}

static json_t *sample_mount(const char *at, const char *type, const char *option)
{
	return json_pack("{ss ss ss s[ss*]}", "destination", at, "type", type, "source", type, "options",
			 "nosuid", option);
}

// A user who is not root keeps the host's network, having no way to connect another.
static json_t *sample_section(bool is_rootless)
{
	json_t *section =
		json_pack("{s[{ss} {ss} {ss} {ss} {ss}]}", "namespaces", "type", "pid", "type", "ipc", "type",
			  "uts", "type", "mount", "type", is_rootless ? "user" : "network");
	const json_int_t own_ids[] = {geteuid(), getegid()};
	for (size_t i = 0; is_rootless && i < ARRAY_SIZE(own_ids); i++)
		json_object_set_new(
			section, i == 0 ? "uidMappings" : "gidMappings",
			json_pack("[{si sI si}]", "containerID", 0, "hostID", own_ids[i], "size", 1));
	return section;
}

static json_t *sample(bool is_rootless)
{
	return json_pack("{ss so s{ss sb} ss s[ooooo] so}", "ociVersion", OCI_VERSION, "process",
			 sample_process(), "root", "path", "rootfs", "readonly", true, "hostname",
			 "sentryrun", "mounts", sample_mount("/proc", "proc", NULL),
			 sample_mount("/dev", "tmpfs", "mode=755"),
			 sample_mount("/dev/pts", "devpts", "newinstance"),
			 sample_mount("/dev/shm", "tmpfs", "size=64m"), sample_mount("/sys", "sysfs", "ro"),
			 "linux", sample_section(is_rootless));
}

int oci_spec(const struct arguments *arguments, struct failure *failure)
{
	SCOPED_BUFFER struct buffer text = {0};
	SCOPED_MEM char *path = mem_printf("%s/" CONFIG_NAME, arguments->bundle ? arguments->bundle : ".");
	json_t *config = sample(arguments->rootless);
	int error = config && path ? policy_json_print(config, &text) : -ENOMEM;
	json_decref(config);
	if (error < 0)
		return out_of_memory(failure);
	SCOPED_FD int fd = (int)host_result(open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
	error = fd < 0 ? fd : host_write_all(fd, text.data, text.length);
	if (error < 0 && fd >= 0)
		unlink(path);
	return error < 0 ? refuse(failure, "cannot write %s: %s", escaped(path).text, strerror(-error)) : 0;
}

int oci_features(const struct arguments *arguments, struct failure *failure)
{
	json_t *section = json_pack("{so so s{sb sb sb sb sb} s{sb so so s[s]} s{sb} s{sb} s{sb} s{s{sb}}}",
				    "namespaces", choices_to_json(namespace_names), "capabilities",
				    choices_to_json(capability_names), "cgroup", "v1", true, "v2", true,
				    "systemd", true, "systemdUser", true, "rdma", false, "seccomp", "enabled",
				    true, "actions", choices_to_json(profile_action_names), "operators",
				    choices_to_json(profile_operator_names), "archs", "SCMP_ARCH_X86_64",
				    "apparmor", "enabled", false, "selinux", "enabled", false, "intelRdt",
				    "enabled", false, "mountExtensions", "idmap", "enabled", false);
	return print_json(json_pack("{ss ss so so so s{ss}}", "ociVersionMin", "1.0.0", "ociVersionMax",
				    OCI_VERSION, "hooks", choices_to_json(hook_point_names), "mountOptions",
				    choices_to_json(mount_option_names), "linux", section, "annotations",
				    ANNOTATION_PREFIX "version", SENTRYRUN_VERSION),
			  failure);
}
