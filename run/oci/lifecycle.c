// The commands that move a container on from its creation: start, kill, pause, resume and delete.
#include <signal.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/decimal.h"
#include "base/escape.h"
#include "base/host.h"
#include "run/oci/cgroups.h"
#include "run/oci/commands.h"
#include "run/oci/journal.h"
#include "run/oci/supervisor.h"
#include "run/oci/waiting.h"

// Engines look for these words.
#define NOT_RUNNING "container not running"
#define ANSWER_PATIENCE (60 * SECOND)
// How long a sandbox may take to end in good order, before the host is asked to kill it.
#define KILL_PATIENCE (2 * SECOND)

static int ask(const struct state *state, enum note_kind kind, int value, struct failure *failure)
{
	int error = supervisor_ask(state, kind, value, ANSWER_PATIENCE);
	if (error == -ESRCH)
		failure_set(failure, NOT_RUNNING);
	else if (error < 0)
		failure_set(failure, "cannot reach container %s: %s", state->id, strerror(-error));
	return error;
}

static int lock_in_status(struct state *state, enum container_status wanted, const char *verb,
			  struct failure *failure)
{
	int error = state_status(state) == STATUS_CREATING ? 0 : state_lock(state, failure);
	enum container_status status = state_status(state);
	if (error == 0 && status != wanted)
		return refuse(failure, "cannot %s container %s: it is %s, not %s", verb, state->id,
			      status_name(status), status_name(wanted));
	return error;
}

// A container that has ended and been deleted meanwhile needs no record.
static int move(struct state *state, enum note_kind kind, enum container_status status,
		struct failure *failure)
{
	int error = ask(state, kind, 0, failure);
	if (error == 0 && (error = state_save(state, status, failure)) == -ENOENT)
		error = 0;
	host_close(&state->lock);
	return error;
}

static void stop(const struct state *state)
{
	SCOPED_FD int pidfd = state_open_supervisor(state);
	if (pidfd < 0) {
		// Its lock may have been removed. If it has ended, nobody listens.
		if (supervisor_ask(state, NOTE_SIGNAL, SIGKILL, KILL_PATIENCE) == 0)
			journal_warning("container %s was running without its lock", state->id);
		return;
	}
	if (state_status(state) != STATUS_CREATING &&
	    supervisor_ask(state, NOTE_SIGNAL, SIGKILL, KILL_PATIENCE) != -ETIMEDOUT &&
	    await_readable(pidfd, deadline_after(KILL_PATIENCE)))
		return;
	syscall(SYS_pidfd_send_signal, pidfd, SIGKILL, NULL, 0);
	await_readable(pidfd, deadline_after(ANSWER_PATIENCE));
}

// These come too late to undo anything.
static void run_late_hooks(const struct state *state, const struct config *config, enum hook_point point)
{
	struct failure failure;
	for (size_t i = 0; i < config->hooks.count; i++) {
		struct hooks one = {&config->hooks.items[i], 1};
		if (hooks_run(&one, point, state_describe(state), hook_run_on_host, NULL, &failure) < 0)
			journal_warning("%s", failure.text);
	}
}

int container_start(struct state *state, const struct config *config, struct failure *failure)
{
	int error = lock_in_status(state, STATUS_CREATED, "start", failure);
	if (error < 0)
		return error;
	error = hooks_run(&config->hooks, HOOK_START_CONTAINER, state_describe(state), hook_run_inside, state,
			  failure);
	if (error < 0)
		stop(state);
	else
		error = move(state, NOTE_START, STATUS_RUNNING, failure);
	if (error == 0)
		run_late_hooks(state, config, HOOK_POSTSTART);
	return error;
}

// Without the record they are found again from the configuration. Only an empty cgroup can be removed.
static void remove_cgroups(const struct state *state, const struct config *config)
{
	const json_t *section = json_object_get(config->document, "linux");
	const char *path = json_string_value(json_object_get(section, "cgroupsPath"));
	json_t *folders =
		state->record ? json_incref(json_object_get(state->record, "cgroups")) : json_array();
	if (state->record ||
	    (path && cgroups_locate(path, strchr(path, ':'), folders, &(struct failure){0}) == 0))
		cgroups_remove(folders);
	json_decref(folders);
}

// Once another command has deleted it, the id may be a new container's.
int container_destroy(struct state *state, struct failure *failure)
{
	struct stat folder;
	SCOPED_CONFIG struct config config = {0};
	if (fstat(state->folder, &folder) == 0 && folder.st_nlink == 0)
		return 0;
	stop(state);
	bool has_hooks = state_load_config(state, CONFIG_HOOKS, &config, failure) == 0;
	remove_cgroups(state, &config);
	int error = state_remove(state, failure);
	if (has_hooks)
		run_late_hooks(state, &config, HOOK_POSTSTOP);
	return error;
}

int oci_start(const struct arguments *arguments, struct failure *failure)
{
	SCOPED_STATE struct state state = STATE_NONE;
	SCOPED_CONFIG struct config config = {0};
	int error = state_open(arguments->root, arguments->operands[0], &state, failure);
	if (error == 0 && state_status(&state) == STATUS_CREATED)
		error = state_load_config(&state, CONFIG_HOOKS, &config, failure);
	return error < 0 ? error : container_start(&state, &config, failure);
}

static int parse_signal(const char *text, struct failure *failure)
{
	uint64_t number = 0;
	const char *name = text + (strncasecmp(text, "SIG", strlen("SIG")) == 0 ? strlen("SIG") : 0);
	if (decimal_parse(text, strlen(text), NSIG - 1, &number))
		return (int)number;
	for (int signal = 1; signal < NSIG; signal++)
		if (sigabbrev_np(signal) && strcasecmp(sigabbrev_np(signal), name) == 0)
			return signal;
	if (strncasecmp(name, "RTMIN", strlen("RTMIN")) == 0) {
		const char *rest = name + strlen("RTMIN");
		if (!*rest || (*rest == '+' && decimal_parse(rest + 1, strlen(rest + 1),
							     (uint64_t)(SIGRTMAX - SIGRTMIN), &number)))
			return SIGRTMIN + (int)number;
	}
	return refuse(failure, "\"%s\" is not a signal", escaped(text).text);
}

int oci_kill(const struct arguments *arguments, struct failure *failure)
{
	SCOPED_STATE struct state state = STATE_NONE;
	int signal = arguments->operands[1] ? parse_signal(arguments->operands[1], failure) : SIGTERM;
	int error =
		signal < 0 ? signal : state_open(arguments->root, arguments->operands[0], &state, failure);
	if (error < 0)
		return error;
	if (state_status(&state) == STATUS_STOPPED)
		return arguments->all ? 0 : refuse(failure, NOT_RUNNING);
	if (signal == SIGKILL)
		stop(&state);
	else if (signal != 0)
		error = ask(&state, arguments->all ? NOTE_SIGNAL_ALL : NOTE_SIGNAL, signal, failure);
	return error == -ESRCH && arguments->all ? 0 : error;
}

static int set_paused(const struct arguments *arguments, bool is_paused, struct failure *failure)
{
	SCOPED_STATE struct state state = STATE_NONE;
	int error = state_open(arguments->root, arguments->operands[0], &state, failure);
	if (error == 0)
		error = lock_in_status(&state, is_paused ? STATUS_RUNNING : STATUS_PAUSED,
				       is_paused ? "pause" : "resume", failure);
	return error < 0 ? error
			 : move(&state, is_paused ? NOTE_PAUSE : NOTE_RESUME,
				is_paused ? STATUS_PAUSED : STATUS_RUNNING, failure);
}

int oci_pause(const struct arguments *arguments, struct failure *failure)
{
	return set_paused(arguments, true, failure);
}

int oci_resume(const struct arguments *arguments, struct failure *failure)
{
	return set_paused(arguments, false, failure);
}

int oci_delete(const struct arguments *arguments, struct failure *failure)
{
	SCOPED_STATE struct state state = STATE_NONE;
	int error = (arguments->force ? state_find : state_open)(arguments->root, arguments->operands[0],
								 &state, failure);
	if (error < 0)
		return error == -ENOENT && arguments->force ? 0 : error;
	enum container_status status = state_status(&state);
	if (!arguments->force && status != STATUS_STOPPED && status != STATUS_CREATED)
		return refuse(failure, "cannot delete container %s: it is %s; stop it first, or use --force",
			      state.id, status_name(status));
	return container_destroy(&state, failure);
}
