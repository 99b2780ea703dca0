#include "run/oci/hooks.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/array.h"
#include "base/escape.h"
#include "base/host.h"
#include "base/pidfd.h"
#include "run/helper/spawn.h"
#include "run/oci/waiting.h"

const struct choice hook_point_names[] = {
	{"prestart", HOOK_PRESTART},
	{"createRuntime", HOOK_CREATE_RUNTIME},
	{"createContainer", HOOK_CREATE_CONTAINER},
	{"startContainer", HOOK_START_CONTAINER},
	{"poststart", HOOK_POSTSTART},
	{"poststop", HOOK_POSTSTOP},
	{0},
};

static void parse_hook(struct field item, struct hook *hook)
{
	struct field timeout = field_member(item, "timeout");
	hook->path = field_absolute_path(field_required(item, "path"));
	hook->timeout = timeout.value ? field_signed(timeout, 1, INT32_MAX) * SECOND : NEVER;
	field_strings(field_member(item, "args"), &hook->arguments);
	field_strings(field_member(item, "env"), &hook->environment);
	if (hook->arguments.count == 0)
		field_check_memory(item, strings_add(&hook->arguments, hook->path) == 0);
}

void hooks_parse(struct field object, struct hooks *out)
{
	for (const struct choice *point = hook_point_names; point->name; point++) {
		struct field list = field_member(object, point->name);
		for (size_t i = 0; i < field_count(list); i++) {
			struct hook hook = {.point = point->value};
			if (array_append(out->items, out->count, hook) == 0)
				parse_hook(field_item(list, i), &out->items[out->count - 1]);
			else
				field_check_memory(list, false);
		}
	}
}

void hooks_free(struct hooks *hooks)
{
	for (size_t i = 0; i < hooks->count; i++) {
		strings_free(&hooks->items[i].arguments);
		strings_free(&hooks->items[i].environment);
	}
	mem_free(hooks->items);
	*hooks = (struct hooks){0};
}

// As under runc, one that has no environment gets ours.
static int spawn(const struct hook *hook, int input, int output, pid_t *pid)
{
	posix_spawnattr_t attributes;
	spawn_attributes_init(&attributes, POSIX_SPAWN_SETPGROUP);
	posix_spawn_file_actions_t actions;
	posix_spawn_file_actions_init(&actions);
	int error = 0;
	for (int fd = 0; error == 0 && fd < 3; fd++)
		error = -posix_spawn_file_actions_adddup2(&actions, fd == STDIN_FILENO ? input : output, fd);
	if (error == 0)
		error = -posix_spawn(pid, hook->path, &actions, &attributes, hook->arguments.items,
				     hook->environment.count ? hook->environment.items : environ);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return error;
}

int hook_run_on_host(const struct hook *hook, int input, int output, void *context)
{
	pid_t pid = 0;
	int error = spawn(hook, input, output, &pid);
	if (error < 0)
		return error;
	SCOPED_FD int pidfd = host_pidfd_open(pid);
	error = pidfd < 0 ? pidfd : await_readable(pidfd, deadline_after(hook->timeout)) ? 0 : -ETIMEDOUT;
	// Until it is reaped, no other group can have its number.
	if (error < 0 && pid > 0)
		killpg(pid, SIGKILL);
	int status = await_child(pid);
	return error < 0 ? error : status;
}

static void explain(const struct hook *hook, int status, int output, struct failure *failure)
{
	char said[200] = "";
	size_t length = (size_t)max_i64(pread(output, said, sizeof said - 1, 0), 0);
	while (length > 0 && said[length - 1] == '\n')
		said[--length] = '\0';
	if (status == -ETIMEDOUT)
		failure_set(failure, "it ran past its timeout of %d s", (int)(hook->timeout / SECOND));
	else if (status < 0)
		failure_set(failure, "%s", strerror(-status));
	else
		failure_set(failure, "%s %d%s%s", WIFEXITED(status) ? "exit status" : "signal",
			    WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status), length ? ": " : "",
			    escaped(said).text);
	failure_prefix(failure, "the %s hook %s failed", hook_point_names[hook->point].name,
		       escaped(hook->path).text);
}

// Files rather than pipes, so that neither a hook that does not read nor a daemon that it leaves can stall
// us.
static int run_one(const struct hook *hook, const json_t *state, hook_runner *run, void *context,
		   struct failure *failure)
{
	SCOPED_FD int input = memfd_create("state", MFD_CLOEXEC);
	SCOPED_FD int output = memfd_create("output", MFD_CLOEXEC);
	bool is_ready = input >= 0 && output >= 0 && json_dumpfd(state, input, JSON_COMPACT) == 0 &&
			lseek(input, 0, SEEK_SET) == 0;
	int status = is_ready ? run(hook, input, output, context) : -ENOMEM;
	if (status != 0)
		explain(hook, status, output, failure);
	return status == 0 ? 0 : -EINVAL;
}

int hooks_run(const struct hooks *hooks, enum hook_point point, json_t *state, hook_runner *run,
	      void *context, struct failure *failure)
{
	int error = 0;
	for (size_t i = 0; error == 0 && i < hooks->count; i++)
		if (hooks->items[i].point == point)
			error = run_one(&hooks->items[i], state, run, context, failure);
	json_decref(state);
	return error;
}
