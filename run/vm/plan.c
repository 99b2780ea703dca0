#include "run/vm/plan.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/checked.h"
#include "base/escape.h"
#include "base/host.h"
#include "platform/vm/image.h"
#include "platform/vm/kernel.h"
#include "policy/variables.h"
#include "run/limits/host_size.h"
#include "run/resolve/caller.h"
#include "run/search_path.h"

// What the guest needs beside the sandbox: its kernel and initramfs, and its records of the pages.
#define GUEST_OWN_MEMORY (128 * MIB)
#define GUEST_OWN_SHARE 32
#define GOFERS_MEMORY (256 * MIB)
// Each further one slows the boot.
#define DEFAULT_CPUS 4
#define MAX_CPUS 255

static int check_kvm(struct failure *failure)
{
	SCOPED_FD int device = (int)host_result(open(KVM_DEVICE, O_RDWR | O_CLOEXEC));
	if (device >= 0)
		return 0;
	if (device == -EACCES || device == -EPERM)
		return refuse(failure, "this user may not open " KVM_DEVICE
				       "; join the group that owns it, usually kvm");
	return refuse(failure,
		      "cannot open " KVM_DEVICE ": %s; turn on virtualization, nested if this is a guest, or "
		      "give this container the device",
		      strerror(-device));
}

static int check_programs(const struct caller *caller, struct failure *failure)
{
	SCOPED_MEM char *init = mem_printf("%s/" GUEST_PROGRAMS_FOLDER "/" GUEST_INIT,
					   caller->helper_folder ? caller->helper_folder : "libexec");
	if (!init)
		return out_of_memory(failure);
	if (access(init, R_OK) < 0)
		return refuse(failure,
			      "%s is missing; `make` builds it where the static libraries are installed",
			      escaped(init).text);
	return 0;
}

// A relative entry of PATH could lead into the very folder that is not trusted. So can an absolute one, as
// for a virtual environment, so each place that is tried becomes one of the run's own files.
static int find_monitor(const struct caller *caller, char **path, struct strings *own,
			struct failure *failure)
{
	char candidate[PATH_MAX], real[PATH_MAX];
	struct search_path search =
		search_path_of(VM_MONITOR->program, variables_get(caller->environment, "PATH"));
	while (search_path_next(&search, candidate)) {
		if (candidate[0] != '/')
			continue;
		if (strings_add(own, candidate) < 0)
			return out_of_memory(failure);
		if (access(candidate, X_OK) == 0 && realpath(candidate, real))
			return (*path = mem_strdup(real)) ? 0 : out_of_memory(failure);
	}
	return refuse(failure, "%s is not on PATH; install %s", VM_MONITOR->program, VM_MONITOR->package);
}

static int find_kernel(const char *named, char **path, struct failure *failure)
{
	int error = named ? 0 : kernel_find(path, failure);
	if (named && !(*path = mem_strdup(named)))
		error = out_of_memory(failure);
	if (error < 0)
		return error;
	struct kernel kernel;
	error = kernel_open(&kernel, *path, failure);
	kernel_close(&kernel);
	return error;
}

static int find_parts(struct vm_plan *plan, struct settings *settings, const struct caller *caller,
		      struct failure *failure)
{
	if (settings->container)
		return refuse(failure, "an OCI container cannot be put in a virtual machine");
	struct strings *own = &settings->files.own_files;
	int error = settings->vm.is_emulated ? 0 : check_kvm(failure);
	if (error == 0)
		error = find_monitor(caller, &plan->monitor, own, failure);
	if (error == 0)
		error = find_kernel(settings->vm.kernel, &plan->kernel, failure);
	if (error == 0)
		error = check_programs(caller, failure);
	if (error < 0)
		return error;
	plan->cache = caller_boot_cache(caller->home, caller->environment);
	if (!plan->cache || strings_add(own, plan->kernel) < 0 ||
	    kernel_list_module_folders(plan->kernel, own) < 0)
		return out_of_memory(failure);
	return 0;
}

int vm_plan_find(struct vm_plan *plan, struct settings *settings, const struct caller *caller,
		 struct failure *failure)
{
	plan->shape.is_emulated = settings->vm.is_emulated;
	int error = find_parts(plan, settings, caller, failure);
	if (error < 0) {
		failure_prefix(failure, "--vm");
		vm_plan_free(plan);
	}
	return error;
}

void vm_plan_size(struct vm_plan *plan, const struct limits *limits)
{
	uint64_t limit = limits->value[LIMIT_MEMORY], share = limits->value[LIMIT_CPUS];
	uint64_t memory = min_size(limit, host_memory_bytes());
	uint64_t cpus =
		limits->is_given[LIMIT_CPUS] ? share / ONE_CORE + (share % ONE_CORE != 0) : DEFAULT_CPUS;
	plan->shape.cpu_count = (uint32_t)min_size(min_size(cpus, MAX_CPUS), host_core_count());
	// The host refuses to map more than it has, and needs some itself.
	memory = min_size(memory + memory / GUEST_OWN_SHARE + GUEST_OWN_MEMORY, host_memory_bytes() / 8 * 7);
	plan->shape.memory_bytes = align_up(memory, 2 * MIB);
	plan->terms = (struct guest_terms){.memory_limit = limit, .uid = geteuid(), .gid = getegid()};
	plan->host_limits = *limits;
	if (limit != UNLIMITED)
		plan->host_limits.value[LIMIT_MEMORY] =
			plan->shape.memory_bytes + VM_MONITOR->overhead_bytes(&plan->shape) + GOFERS_MEMORY;
}

void vm_plan_free(struct vm_plan *plan)
{
	mem_free(plan->monitor);
	mem_free(plan->kernel);
	mem_free(plan->cache);
	*plan = (struct vm_plan){0};
}

const char *vm_plan_accelerator(const struct vm_plan *plan)
{
	return !plan->monitor ? NULL : plan->shape.is_emulated ? "tcg" : "kvm";
}

void vm_plan_encode(const struct vm_plan *plan, struct report_wishes wishes, struct buffer *out)
{
	buffer_add_string(out, plan->monitor);
	buffer_add_string(out, plan->kernel);
	buffer_add_string(out, plan->cache);
	buffer_add(out, &plan->shape, sizeof plan->shape);
	buffer_add(out, &plan->terms, sizeof plan->terms);
	buffer_add(out, &wishes, sizeof wishes);
}

int vm_plan_decode(struct cursor *cursor, struct vm_plan *out)
{
	out->monitor = mem_strdup(cursor_string(cursor));
	out->kernel = mem_strdup(cursor_string(cursor));
	out->cache = mem_strdup(cursor_string(cursor));
	cursor_copy(cursor, &out->shape, sizeof out->shape);
	cursor_copy(cursor, &out->terms, sizeof out->terms);
	cursor_copy(cursor, &out->terms.wishes, sizeof out->terms.wishes);
	return cursor->failed ? -EPROTO : out->monitor && out->kernel && out->cache ? 0 : -ENOMEM;
}
