#include "run/oci/cgroups.h"

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/escape.h"
#include "base/host.h"
#include "base/text.h"
#include "policy/path.h"
#include "run/limits/kernel_text.h"
#include "run/oci/journal.h"

#define MOUNT_POINT "/sys/fs/cgroup"
#define SLICE ".slice"
#define REMOVAL_PATIENCE (2 * SECOND)
#define REMOVAL_INTERVAL (5 * MILLISECOND)
#define REMOVAL_DESCRIPTORS 16

static int host_version(void)
{
	return access(MOUNT_POINT "/cgroup.controllers", F_OK) == 0 ? 2 : 1;
}

// a-b.slice:cri:123 is /a.slice/a-b.slice/cri-123.scope. A user's slices lie below that user's service.
static int expand_unit(const char *unit, const char *own, struct buffer *out, struct failure *failure)
{
	const char *prefix = strchr(unit, ':'), *name = prefix ? strchr(prefix + 1, ':') : NULL;
	const char *slice = prefix == unit ? "system" SLICE : unit;
	size_t length = strcspn(slice, ":");
	if (!name || !name[1] || strchr(name + 1, ':') || strchr(unit, '/') || length <= strlen(SLICE) ||
	    strncmp(slice + length - strlen(SLICE), SLICE, strlen(SLICE)) != 0)
		return refuse(failure,
			      "linux.cgroupsPath: with --systemd-cgroup, \"%s\" must be SLICE:PREFIX:NAME",
			      escaped(unit).text);
	const char *service = access(MOUNT_POINT, W_OK) < 0 ? strstr(own, "/user@") : NULL;
	if (service)
		buffer_add(out, own, (size_t)(service - own) + 1 + strcspn(service + 1, "/"));
	length -= strlen(SLICE);
	for (size_t end = 1; end <= length && slice[0] != '-'; end++)
		if (end == length || slice[end] == '-')
			buffer_printf(out, "/%.*s" SLICE, (int)end, slice);
	buffer_printf(out, "/%.*s-%s.scope", (int)(name - prefix - 1), prefix + 1, name + 1);
	return 0;
}

// A relative path starts from our own cgroup; in version 2, which keeps processes in leaves, from its parent.
static int add_folder(const char *hierarchy, const char *own, const char *path, bool is_systemd,
		      json_t *folders, struct failure *failure)
{
	SCOPED_BUFFER struct buffer below = {0};
	if (!is_systemd && path[0] != '/')
		buffer_printf(&below, "%s%s/", own, *hierarchy ? "" : "/..");
	if (!is_systemd)
		buffer_add_text(&below, path);
	else if (expand_unit(path, own, &below, failure) < 0)
		return -EINVAL;
	SCOPED_MEM char *clean = below.failed ? NULL : path_clean("/", buffer_text(&below));
	SCOPED_MEM char *top = mem_printf(MOUNT_POINT "%s%s", *hierarchy ? "/" : "", hierarchy);
	if (!clean || !top)
		return out_of_memory(failure);
	SCOPED_FD int folder = open(top, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (!clean[1] || faccessat(folder, "cgroup.procs", F_OK, 0) < 0)
		return 0;
	return json_array_append_new(folders, json_sprintf("%s%s", top, clean)) < 0 ? out_of_memory(failure)
										    : 0;
}

// A line is ID:CONTROLLERS:PATH, and a hierarchy of version 1 is mounted under the name of its controllers.
int cgroups_locate(const char *path, bool is_systemd, json_t *folders, struct failure *failure)
{
	struct kernel_text membership;
	int version = host_version(), error = 0;
	if (!*path || !kernel_text_read(AT_FDCWD, "/proc/self/cgroup", &membership))
		return 0;
	for (char *rest = membership.text; error == 0 && rest;) {
		char *own = strsep(&rest, "\n");
		strsep(&own, ":");
		const char *hierarchy = strsep(&own, ":");
		if (!own || (version == 2 && *hierarchy))
			continue;
		if (text_starts_with(hierarchy, "name="))
			hierarchy += strlen("name=");
		error = add_folder(version == 1 && !*hierarchy ? "unified" : hierarchy, own, path, is_systemd,
				   folders, failure);
	}
	return error;
}

// One at a time, since a list fails as a whole.
static void pass_controllers_down(int folder)
{
	struct kernel_text available, enabled;
	kernel_text_read(folder, "cgroup.controllers", &available);
	kernel_text_read(folder, "cgroup.subtree_control", &enabled);
	if (strcmp(available.text, enabled.text) == 0)
		return;
	for (char *rest = available.text, *name; (name = strsep(&rest, " \n")) && *name;)
		kernel_text_write(folder, "cgroup.subtree_control", "+%s", name);
}

// In version 1 a new cpuset has no CPU, and takes no process.
static void inherit_cpuset(int parent, int child)
{
	static const char *const files[] = {"cpuset.cpus", "cpuset.mems"};
	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		struct kernel_text text;
		if (kernel_text_read(child, files[i], &text) && text.text[0] == '\n' &&
		    kernel_text_read(parent, files[i], &text))
			kernel_text_write(child, files[i], "%s", text.text);
	}
}

// Gives a descriptor of it.
static int make_folder(const char *path, int version)
{
	char names[PATH_MAX];
	if (snprintf(names, sizeof names, "%s", path + strlen(MOUNT_POINT "/")) >= PATH_MAX)
		return -ENAMETOOLONG;
	SCOPED_FD int folder = (int)host_result(open(MOUNT_POINT, O_PATH | O_DIRECTORY | O_CLOEXEC));
	for (char *rest = names; folder >= 0 && rest;) {
		const char *name = strsep(&rest, "/");
		SCOPED_FD int parent = take_fd(&folder);
		if (mkdirat(parent, name, 0755) < 0 && errno != EEXIST)
			return host_error();
		folder = (int)host_result(openat(parent, name, O_PATH | O_DIRECTORY | O_CLOEXEC));
		if (version == 2)
			pass_controllers_down(parent);
		else
			inherit_cpuset(parent, folder);
	}
	return take_fd(&folder);
}

// Each setting's result stays -ENOENT until a hierarchy has its file.
static int enter_one(const char *path, int version, const struct resources *resources, pid_t pid,
		     int *results)
{
	SCOPED_FD int folder = make_folder(path, version);
	int error = folder < 0 ? folder : 0;
	for (size_t i = 0; error == 0 && i < resources->setting_count; i++) {
		const struct cgroup_setting *setting = &resources->settings[i];
		if (setting->version == version && results[i] == -ENOENT)
			results[i] = kernel_text_write(folder, setting->file, "%s", setting->value);
	}
	if (error == 0)
		error = kernel_text_write(folder, "cgroup.procs", "%d", pid);
	for (size_t i = 0; error < 0 && folder >= 0 && i < resources->setting_count; i++)
		if (faccessat(folder, resources->settings[i].file, F_OK, 0) == 0)
			results[i] = error;
	return error;
}

// A field has a setting for each version, but for those of "unified".
static bool has_twin(const struct resources *resources, const struct cgroup_setting *setting)
{
	for (size_t i = 0; i < resources->setting_count; i++) {
		const struct cgroup_setting *other = &resources->settings[i];
		if (other->version != setting->version && other->required_by &&
		    strcmp(other->required_by, setting->required_by) == 0)
			return true;
	}
	return false;
}

static int check_results(const struct resources *resources, int version, const int *results,
			 struct failure *failure)
{
	for (size_t i = 0; i < resources->setting_count; i++) {
		const struct cgroup_setting *setting = &resources->settings[i];
		const char *reason = results[i] == -ENOENT ? "the container has no cgroup with that file"
							   : strerror(-results[i]);
		if (results[i] < 0 && setting->required_by &&
		    (setting->version == version || !has_twin(resources, setting)))
			return refuse(failure, "%s: cannot set %s: %s", setting->required_by,
				      escaped(setting->file).text, reason);
		if (results[i] < 0 && setting->version == version)
			journal_warning("cannot set %s: %s", setting->file, reason);
	}
	return 0;
}

int cgroups_enter(const json_t *folders, const struct resources *resources, pid_t pid,
		  struct failure *failure)
{
	int version = host_version();
	SCOPED_MEM int *results = mem_alloc_array(resources->setting_count + 1, sizeof *results);
	if (!results)
		return out_of_memory(failure);
	for (size_t i = 0; i < resources->setting_count; i++)
		results[i] = -ENOENT;
	for (size_t i = 0; i < json_array_size(folders); i++) {
		const char *path = json_string_value(json_array_get(folders, i));
		int error = enter_one(path, version, resources, pid, results);
		if (error == -EROFS || error == -EACCES || error == -EPERM)
			journal_warning("going without the cgroup %s: %s", escaped(path).text,
					strerror(-error));
		else if (error < 0)
			return refuse(failure, "cannot enter the cgroup %s: %s", escaped(path).text,
				      strerror(-error));
	}
	return check_results(resources, version, results, failure);
}

bool cgroups_ran_out_of_memory(const json_t *folders)
{
	const char *file = host_version() == 2 ? "memory.events" : "memory.oom_control";
	for (size_t i = 0; i < json_array_size(folders); i++) {
		struct kernel_text events;
		SCOPED_FD int folder =
			open(json_string_value(json_array_get(folders, i)), O_PATH | O_DIRECTORY | O_CLOEXEC);
		if (kernel_text_read(folder, file, &events) && kernel_text_number(&events, "oom_kill ") > 0)
			return true;
	}
	return false;
}

static int remove_child(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	if (place->level > 0 && (kind == FTW_DP || kind == FTW_DNR))
		rmdir(path);
	return 0;
}

// A cgroup is busy while it has a process, or a child.
static long remove_tree(const char *path)
{
	long error = host_result(rmdir(path));
	if (error != -EBUSY)
		return error;
	nftw(path, remove_child, REMOVAL_DESCRIPTORS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
	return host_result(rmdir(path));
}

void cgroups_remove(const json_t *folders)
{
	nanos deadline = deadline_after(REMOVAL_PATIENCE);
	struct timespec interval = nanos_to_timespec(REMOVAL_INTERVAL);
	for (size_t i = 0; i < json_array_size(folders); i++) {
		const char *path = json_string_value(json_array_get(folders, i));
		if (!path || !text_starts_with(path, MOUNT_POINT "/"))
			continue;
		long error;
		while ((error = remove_tree(path)) == -EBUSY && clock_now() < deadline)
			nanosleep(&interval, NULL);
		if (error == -EBUSY)
			journal_warning("the cgroup %s is still in use", escaped(path).text);
	}
}
