#include "run/oci/namespaces.h"

#include <fcntl.h>
#include <grp.h>
#include <net/if.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "base/host.h"
#include "base/text.h"
#include "run/limits/kernel_text.h"

// Linux takes a map in one write of less than a page.
#define MAX_ID_RANGES 100
#define NETWORK_SYSCTL "net."

const struct choice namespace_names[] = {
	{"user", NAMESPACE_USER},     {"network", NAMESPACE_NETWORK},
	{"uts", NAMESPACE_UTS},       {"ipc", NAMESPACE_IPC},
	{"pid", NAMESPACE_PID},       {"mount", NAMESPACE_MOUNT},
	{"cgroup", NAMESPACE_CGROUP}, {0},
};

static const int host_flags[] = {[NAMESPACE_USER] = CLONE_NEWUSER,
				 [NAMESPACE_NETWORK] = CLONE_NEWNET,
				 [NAMESPACE_UTS] = CLONE_NEWUTS,
				 [NAMESPACE_IPC] = CLONE_NEWIPC};

static bool is_new(const struct namespaces *namespaces, enum namespace_kind kind)
{
	return namespaces->paths[kind] && !namespaces->paths[kind][0];
}

static bool is_joined(const struct namespaces *namespaces, enum namespace_kind kind)
{
	return namespaces->paths[kind] && namespaces->paths[kind][0];
}

static void parse_list(struct field list, struct namespaces *out)
{
	for (size_t i = 0; i < field_count(list); i++) {
		struct field item = field_item(list, i), path = field_member(item, "path");
		const struct choice *type =
			field_choice(field_required(item, "type"), namespace_names, "namespace");
		if (!type)
			return;
		if (out->paths[type->value])
			field_refuse(item, "the %s namespace is given twice", type->name);
		out->paths[type->value] = *field_text(path) ? field_absolute_path(path) : "";
		if (is_joined(out, type->value) &&
		    (type->value == NAMESPACE_PID || type->value == NAMESPACE_MOUNT))
			field_refuse(path, "a sandbox cannot share another's %s namespace", type->name);
	}
	if (!out->paths[NAMESPACE_PID])
		field_refuse(list, "a sandbox cannot share the host's pid namespace");
}

static void parse_id_map(struct field list, const struct namespaces *namespaces, struct buffer *out)
{
	size_t count = field_count(list);
	if (count > MAX_ID_RANGES)
		field_refuse(list, "at most %d ranges can be mapped", MAX_ID_RANGES);
	if (count > 0 && !namespaces->paths[NAMESPACE_USER])
		field_refuse(list, "it needs a user namespace");
	if (count == 0 && is_new(namespaces, NAMESPACE_USER))
		field_refuse(list, "missing, though there is a new user namespace");
	for (size_t i = 0; i < field_count(list); i++) {
		struct field range = field_item(list, i);
		uint32_t inside = field_id(field_member(range, "containerID"));
		uint32_t outside = field_id(field_member(range, "hostID"));
		uint32_t size = (uint32_t)field_unsigned(field_required(range, "size"), UINT32_MAX);
		buffer_printf(out, "%u %u %u\n", inside, outside, size);
	}
	field_check_memory(list, !out->failed);
}

static void parse_sysctls(struct field sysctls, struct namespaces *out)
{
	const char *name;
	json_t *value;
	out->sysctls = field_object(sysctls);
	json_object_foreach(out->sysctls, name, value)
	{
		struct field sysctl = field_member(sysctls, name);
		if (!*field_text(sysctl))
			field_refuse(sysctl, "it has no value");
		if (!text_starts_with(name, NETWORK_SYSCTL) || strchr(name, '/'))
			field_refuse(sysctl, "only the sysctls under \"" NETWORK_SYSCTL "\" can be set");
		if (!out->paths[NAMESPACE_NETWORK])
			field_refuse(sysctl, "it would change the host's network");
	}
}

void namespaces_parse(struct field section, struct namespaces *out)
{
	parse_list(field_member(section, "namespaces"), out);
	parse_id_map(field_member(section, "uidMappings"), out, &out->uid_map);
	parse_id_map(field_member(section, "gidMappings"), out, &out->gid_map);
	parse_sysctls(field_member(section, "sysctl"), out);
}

void namespaces_free(struct namespaces *namespaces)
{
	buffer_free(&namespaces->uid_map);
	buffer_free(&namespaces->gid_map);
}

static bool is_current(int fd, const char *own_path)
{
	struct stat given, own;
	return fstat(fd, &given) == 0 && stat(own_path, &own) == 0 && given.st_dev == own.st_dev &&
	       given.st_ino == own.st_ino;
}

static int join(const struct namespaces *namespaces, enum namespace_kind kind, struct failure *failure)
{
	if (!is_joined(namespaces, kind))
		return 0;
	const char *path = namespaces->paths[kind];
	SCOPED_FD int fd = (int)host_result(open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
	if (kind == NAMESPACE_USER && is_current(fd, "/proc/self/ns/user"))
		return 0;
	if (kind == NAMESPACE_NETWORK && json_object_size(namespaces->sysctls) > 0 &&
	    is_current(fd, "/proc/self/ns/net"))
		return refuse(failure, "linux.sysctl: it would change the host's network");
	int error = fd < 0 ? fd : (int)host_result(setns(fd, host_flags[kind]));
	if (error < 0)
		return refuse(failure, "cannot join the %s namespace %s: %s", namespace_names[kind].name,
			      escaped(path).text, error == -EINVAL ? "it is not one" : strerror(-error));
	return 0;
}

// An ordinary user can make a network namespace only inside a user namespace.
static bool needs_own_user_namespace(const struct namespaces *namespaces)
{
	return geteuid() != 0 && !namespaces->paths[NAMESPACE_USER] && is_new(namespaces, NAMESPACE_NETWORK);
}

// The user namespace comes last, since entering it gives up the right to join those that it does not own.
// An ordinary user has that right only inside, and so enters it first.
int namespaces_join(const struct namespaces *namespaces, struct failure *failure)
{
	bool user_comes_first = geteuid() != 0;
	int error = user_comes_first ? join(namespaces, NAMESPACE_USER, failure) : 0;
	for (enum namespace_kind kind = NAMESPACE_NETWORK; error == 0 && kind <= NAMESPACE_IPC; kind++)
		error = join(namespaces, kind, failure);
	if (error == 0 && !user_comes_first)
		error = join(namespaces, NAMESPACE_USER, failure);
	if (error == 0 && (is_new(namespaces, NAMESPACE_USER) || needs_own_user_namespace(namespaces)) &&
	    unshare(CLONE_NEWUSER) < 0)
		return refuse(failure, "cannot make a user namespace: %s", strerror(errno));
	return error;
}

static int write_map(pid_t pid, const char *file, const struct buffer *map, uint32_t own_id)
{
	if (map->length > 0)
		return kernel_text_write(AT_FDCWD, process_path(pid, file).text, "%s", map->data);
	return kernel_text_write(AT_FDCWD, process_path(pid, file).text, "%u %u 1", own_id, own_id);
}

int namespaces_map_ids(const struct namespaces *namespaces, pid_t pid, struct failure *failure)
{
	if (!is_new(namespaces, NAMESPACE_USER) && !needs_own_user_namespace(namespaces))
		return 0;
	int error =
		geteuid() == 0 ? 0 : kernel_text_write(AT_FDCWD, process_path(pid, "setgroups").text, "deny");
	if (error == 0)
		error = write_map(pid, "uid_map", &namespaces->uid_map, geteuid());
	if (error == 0)
		error = write_map(pid, "gid_map", &namespaces->gid_map, getegid());
	return error < 0 ? refuse(failure, "cannot map the ids of the user namespace: %s", strerror(-error))
			 : 0;
}

// Groups cannot be dropped where an ordinary user made the namespace, and are then that user's own.
static int become_root(void)
{
	if (setgroups(0, NULL) < 0 && errno != EPERM)
		return host_error();
	return setresgid(0, 0, 0) < 0 || setresuid(0, 0, 0) < 0 ? host_error() : 0;
}

static int make_network(void)
{
	if (unshare(CLONE_NEWNET) < 0)
		return host_error();
	struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING};
	SCOPED_FD int fd = (int)host_result(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
	return fd < 0 ? fd : (int)host_result(ioctl(fd, SIOCSIFFLAGS, &loopback));
}

static int set_sysctls(json_t *sysctls, struct failure *failure)
{
	const char *name;
	json_t *value;
	json_object_foreach(sysctls, name, value)
	{
		SCOPED_MEM char *path = mem_printf("/proc/sys/%s", name);
		if (!path)
			return out_of_memory(failure);
		for (char *dot = path; (dot = strchr(dot, '.'));)
			*dot = '/';
		int error = kernel_text_write(AT_FDCWD, path, "%s", json_string_value(value));
		if (error < 0)
			return refuse(failure, "linux.sysctl: cannot set %s: %s", escaped(name).text,
				      strerror(-error));
	}
	return 0;
}

// The Sentry keeps the name and the IPC objects, so a container loses nothing where the host gives no such
// namespace. They are made for those who join them.
static int share_name(const struct namespaces *namespaces, struct container *container)
{
	if (is_new(namespaces, NAMESPACE_IPC))
		unshare(CLONE_NEWIPC);
	const char *name = container->hostname;
	if (is_new(namespaces, NAMESPACE_UTS) && unshare(CLONE_NEWUTS) == 0 && name)
		return (int)host_result(sethostname(name, strlen(name)));
	struct utsname names;
	if (!name && uname(&names) == 0)
		container->hostname = mem_strdup(names.nodename);
	return container->hostname ? 0 : -ENOMEM;
}

int namespaces_make(const struct namespaces *namespaces, struct container *container, struct failure *failure)
{
	int error = namespaces->paths[NAMESPACE_USER] ? become_root() : 0;
	if (error < 0)
		return refuse(failure, "cannot become root in the user namespace: %s",
			      error == -EINVAL ? "id 0 is not mapped" : strerror(-error));
	error = is_new(namespaces, NAMESPACE_NETWORK) ? make_network() : 0;
	if (error < 0)
		return refuse(failure, "cannot make a network namespace: %s", strerror(-error));
	error = share_name(namespaces, container);
	if (error < 0)
		return refuse(failure, "cannot set the host name: %s", strerror(-error));
	return set_sysctls(namespaces->sysctls, failure);
}
