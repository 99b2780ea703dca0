// The commands create and run. The bundle is checked before any state is made, and a later failure removes
// all that was.
#include <limits.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "base/host.h"
#include "base/json.h"
#include "policy/text_file.h"
#include "run/oci/cgroups.h"
#include "run/oci/commands.h"
#include "run/oci/journal.h"
#include "run/oci/labels.h"
#include "run/oci/mounts.h"
#include "run/oci/supervisor.h"
#include "run/session/registry.h"

struct creation {
	const struct arguments *arguments;
	char bundle[PATH_MAX];
	struct buffer text;
	struct config config;
	struct state state;
	struct console console;
	struct stand_in_handle supervisor;
};

static void creation_free(struct creation *creation)
{
	buffer_free(&creation->text);
	config_free(&creation->config);
	state_close(&creation->state);
	console_close(&creation->console);
}
#define SCOPED_CREATION __attribute__((cleanup(creation_free)))

static int read_bundle(struct creation *creation, struct failure *failure)
{
	const char *given = creation->arguments->bundle ? creation->arguments->bundle : ".";
	struct config *config = &creation->config;
	if (!realpath(given, creation->bundle))
		return refuse(failure, "cannot open the bundle %s: %s", escaped(given).text, strerror(errno));
	SCOPED_MEM char *path = mem_printf("%s/" CONFIG_NAME, creation->bundle);
	int error = path ? text_file_read_up_to(path, CONFIG_MAX_BYTES, &creation->text, failure)
			 : out_of_memory(failure);
	if (error == 0)
		error = config_parse(buffer_text(&creation->text), creation->bundle, CONFIG_WHOLE, config,
				     failure);
	if (error == 0 &&
	    mounts_check_host(config->settings.container, &config->shallow_binds, failure) < 0) {
		failure_prefix(failure, CONFIG_NAME);
		error = -EINVAL;
	}
	if (error == 0)
		labels_warn_of_bundle(config->document);
	return error;
}

// The cgroups are recorded before they are made, so that delete finds them whenever this command is killed.
static int record(struct creation *creation, struct failure *failure)
{
	const struct config *config = &creation->config;
	struct state *state = &creation->state;
	const struct passwd *owner = getpwuid(geteuid());
	json_t *annotations = json_object_get(config->document, "annotations");
	state->record = json_pack("{ss ss so so s[] sO*}", "bundle", creation->bundle, "rootfs",
				  config->settings.container->root, "created", json_time_now(), "owner",
				  owner ? json_escaped(owner->pw_name) : json_sprintf("#%u", geteuid()),
				  "cgroups", "annotations", json_is_object(annotations) ? annotations : NULL);
	if (!state->record)
		return refuse(failure, "the path of the bundle %s is not UTF-8",
			      escaped(creation->bundle).text);
	int error = cgroups_locate(config->resources.cgroups_path, creation->arguments->systemd_cgroup,
				   json_object_get(state->record, "cgroups"), failure);
	return error < 0 ? error : state_save(state, STATUS_CREATING, failure);
}

static int complete_settings(struct creation *creation, struct failure *failure)
{
	struct settings *settings = &creation->config.settings;
	const char *platform = creation->arguments->platform;
	settings->use_seccomp = platform && strcmp(platform, "seccomp") == 0;
	settings->use_ptrace = platform && strcmp(platform, "ptrace") == 0;
	settings->quiet = true;
	// Nobody watches a container's stderr for more than its log, so that is where a refusal can be seen.
	settings->denials = settings->container->has_policy ? DENIALS_LIVE : DENIALS_OFF;
	if (!settings->container->has_policy)
		return 0;
	settings->files.changes = mem_printf("%s/changes", creation->state.path);
	return settings->files.changes ? 0 : out_of_memory(failure);
}

static int start_supervisor(struct creation *creation, struct failure *failure)
{
	SCOPED_FD int listener = session_listen(creation->state.folder, STATE_SOCKET);
	if (listener < 0)
		return refuse(failure, "cannot listen in %s: %s", escaped(creation->state.path).text,
			      strerror(-listener));
	struct supervisor_plan plan = {&creation->config, &creation->state, listener};
	int error = console_open(&creation->console, &creation->config.process,
				 creation->arguments->console_socket, failure);
	return error < 0 ? error
			 : stand_in_start(&creation->supervisor, &creation->console, supervisor_live, &plan,
					  failure);
}

static int place_supervisor(struct creation *creation, struct failure *failure)
{
	pid_t pid = creation->supervisor.pid;
	int error = namespaces_map_ids(&creation->config.namespaces, pid, failure);
	return error < 0 ? error
			 : cgroups_enter(json_object_get(creation->state.record, "cgroups"),
					 &creation->config.resources, pid, failure);
}

// The configuration is kept from here on, and with it the duty to run the last hooks.
static int run_first_hooks(struct creation *creation, struct failure *failure)
{
	int error = state_keep_config(&creation->state, &creation->text, failure);
	for (enum hook_point point = HOOK_PRESTART; error == 0 && point <= HOOK_CREATE_RUNTIME; point++)
		error = hooks_run(&creation->config.hooks, point, state_describe(&creation->state),
				  hook_run_on_host, NULL, failure);
	return error;
}

static int announce(struct creation *creation, struct failure *failure)
{
	int error = state_save(&creation->state, STATUS_CREATED, failure);
	return error < 0 ? error
			 : stand_in_write_pid(&creation->supervisor, creation->arguments->pid_file, failure);
}

static int build(struct creation *creation, struct failure *failure)
{
	int (*const steps[])(struct creation *, struct failure *) = {place_supervisor, run_first_hooks,
								     announce};
	int error = record(creation, failure);
	if (error == 0)
		error = complete_settings(creation, failure);
	if (error == 0)
		error = start_supervisor(creation, failure);
	for (size_t i = 0; error == 0 && i < ARRAY_SIZE(steps); i++) {
		error = stand_in_await(&creation->supervisor, failure);
		if (error == 0)
			error = steps[i](creation, failure);
		if (error == 0)
			stand_in_proceed(&creation->supervisor);
	}
	return error;
}

static void undo(struct creation *creation)
{
	struct failure failure;
	stand_in_abandon(&creation->supervisor);
	if (container_destroy(&creation->state, &failure) < 0)
		journal_warning("%s", failure.text);
}

static int create(const struct arguments *arguments, bool is_detached, struct creation *creation,
		  struct failure *failure)
{
	*creation = (struct creation){arguments, .state = STATE_NONE, .console = CONSOLE_NONE};
	int error = read_bundle(creation, failure);
	if (error == 0)
		error = console_check(&creation->config.process, arguments->console_socket, is_detached,
				      failure);
	if (error == 0)
		error = state_create(arguments->root, arguments->operands[0], &creation->state, failure);
	if (error == 0 && (error = build(creation, failure)) < 0)
		undo(creation);
	return error;
}

int oci_create(const struct arguments *arguments, struct failure *failure)
{
	SCOPED_CREATION struct creation creation;
	return create(arguments, true, &creation, failure);
}

int oci_run(const struct arguments *arguments, struct failure *failure)
{
	SCOPED_CREATION struct creation creation;
	int error = create(arguments, arguments->detach, &creation, failure);
	if (error < 0)
		return error;
	if (!arguments->detach)
		stand_in_hold_signals();
	error = container_start(&creation.state, &creation.config, failure);
	if (error < 0)
		undo(&creation);
	if (error < 0 || arguments->detach)
		return error;
	int status = stand_in_attend(&creation.supervisor, &creation.console);
	error = arguments->keep ? 0 : container_destroy(&creation.state, failure);
	return error < 0 ? error : status;
}
