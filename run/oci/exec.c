// Another process in a running container: the command exec, and the hooks that run inside. It reaches the
// Sentry as a session's command does.
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/decimal.h"
#include "base/escape.h"
#include "base/host.h"
#include "base/json.h"
#include "base/log.h"
#include "policy/text_file.h"
#include "run/helper/helper.h"
#include "run/oci/commands.h"
#include "run/oci/labels.h"
#include "run/oci/stand_in.h"
#include "run/oci/waiting.h"
#include "run/session/client.h"
#include "run/session/registry.h"
#include "run/supervisor/outcome.h"

struct execution {
	struct oci_process process;
	int connection;
};

static void execution_free(struct execution *execution)
{
	job_free(&execution->process.job);
	host_close(&execution->connection);
}
#define SCOPED_EXECUTION __attribute__((cleanup(execution_free)))

// Takes in one note, and writes a text to `messages`. The end of the container counts as a kill.
static struct note hear(int connection, int messages)
{
	struct note note;
	SCOPED_BUFFER struct buffer body = {0};
	if (note_await(connection, &note, &body, NOTE_SHORT_BODY, NULL) < 0)
		return (struct note){NOTE_ENDED, W_EXITCODE(0, SIGKILL)};
	if (note.kind == NOTE_TEXT)
		host_result(write(messages, body.data, body.length));
	return note.kind == NOTE_ABORTED ? (struct note){NOTE_ENDED, W_EXITCODE(EXIT_REFUSED, 0)} : note;
}

static int live(struct stand_in *self, void *context)
{
	const struct execution *execution = context;
	const struct job *job = &execution->process.job;
	int connection = execution->connection;
	if (session_send_command(
		    connection, job,
		    (int[]){self->stdio[0], self->stdio[1], self->stdio[2], self->terminal_channel}) < 0)
		return EXIT_REFUSED;
	for (;;) {
		struct note note;
		if (stand_in_wait(self, connection, &note)) {
			note_send(connection, note.kind, note.value);
			continue;
		}
		note = hear(connection, STDERR_FILENO);
		if (note.kind == NOTE_ENDED)
			return outcome_of_wait_status(note.value).exit_code;
		if (note.kind == NOTE_NOT_STARTED) {
			struct failure failure;
			stand_in_explain_exec(job->command.items[0], note.value, &failure);
			log_error("%s", failure.text);
			return EXIT_REFUSED;
		}
		if (note.kind == NOTE_CREATED && self->channel >= 0) {
			if (!stand_in_meet(self))
				return EXIT_REFUSED;
			note_send(connection, NOTE_START, 0);
			stand_in_detach(self);
		}
	}
}

static json_t *json_of_strings(char *const *texts)
{
	json_t *list = json_array();
	for (; texts && *texts; texts++)
		list = json_appended(list, json_string(*texts));
	return list;
}

// Takes over `items`.
static bool extend(json_t *object, const char *key, json_t *items)
{
	if (!json_is_array(json_object_get(object, key)))
		json_object_set_new(object, key, json_array());
	bool is_done = json_array_extend(json_object_get(object, key), items) == 0;
	json_decref(items);
	return is_done;
}

static json_t *section_of(json_t *process, const char *key)
{
	if (!json_is_object(json_object_get(process, key)))
		json_object_set_new(process, key, json_object());
	return json_object_get(process, key);
}

static json_t *parse_id(const char *text, size_t length)
{
	uint64_t id;
	return decimal_parse(text, length, UINT32_MAX - 1, &id) ? json_integer((json_int_t)id) : NULL;
}

static int change_user(const struct arguments *arguments, json_t *user, struct failure *failure)
{
	const char *text = arguments->user, *colon = text ? strchr(text, ':') : NULL;
	if ((text && json_object_set_new(user, "uid", parse_id(text, strcspn(text, ":"))) < 0) ||
	    (colon && json_object_set_new(user, "gid", parse_id(colon + 1, strlen(colon + 1))) < 0))
		return refuse(failure, "--user: \"%s\" is not UID or UID:GID, in digits", escaped(text).text);
	for (size_t i = 0; i < arguments->groups.count; i++) {
		const char *group = arguments->groups.items[i];
		if (!extend(user, "additionalGids", json_pack("[o]", parse_id(group, strlen(group)))))
			return refuse(failure, "--additional-gids: \"%s\" is not a number",
				      escaped(group).text);
	}
	return 0;
}

// Makes the container's own process into the one that the options describe.
static int change_process(const struct arguments *arguments, json_t *process, struct failure *failure)
{
	static const char *const sets[] = {"bounding", "effective", "permitted", "ambient"};
	char **command = arguments->operands + 1;
	command += *command && strcmp(*command, "--") == 0;
	if (!*command)
		return refuse(failure, "exec needs a command after the container's id, or --process");
	bool is_done = json_object_set_new(process, "args", json_of_strings(command)) == 0 &&
		       json_object_set_new(process, "terminal", json_boolean(arguments->tty)) == 0 &&
		       extend(process, "env", json_of_strings(arguments->environment.items));
	if (arguments->cwd)
		is_done &= json_object_set_new(process, "cwd", json_string(arguments->cwd)) == 0;
	if (arguments->no_new_privileges)
		is_done &= json_object_set_new(process, "noNewPrivileges", json_true()) == 0;
	for (size_t i = 0; i < ARRAY_SIZE(sets); i++)
		is_done &= extend(section_of(process, "capabilities"), sets[i],
				  json_of_strings(arguments->capabilities.items));
	if (!is_done)
		return refuse(failure, "the command and its options must be UTF-8");
	return change_user(arguments, section_of(process, "user"), failure);
}

// As under runc, a process that says nothing of its capabilities and limits has the container's.
static json_t *read_process(const char *path, json_t *first, struct failure *failure)
{
	static const char *const inherited[] = {"capabilities", "rlimits"};
	SCOPED_BUFFER struct buffer text = {0};
	if (text_file_read_up_to(path, CONFIG_MAX_BYTES, &text, failure) < 0)
		return NULL;
	json_t *process = fields_parse(buffer_text(&text), failure);
	if (!process)
		failure_prefix(failure, "%s", escaped(path).text);
	for (size_t i = 0; process && i < ARRAY_SIZE(inherited); i++)
		if (!json_object_get(process, inherited[i]))
			json_object_set(process, inherited[i], json_object_get(first, inherited[i]));
	return process;
}

static int describe_process(const struct arguments *arguments, const struct state *state,
			    struct oci_process *out, struct failure *failure)
{
	SCOPED_CONFIG struct config config = {0};
	int error = state_load_config(state, CONFIG_WHOLE, &config, failure);
	if (error < 0)
		return error;
	json_t *first = json_object_get(config.document, "process");
	json_t *process =
		arguments->process ? read_process(arguments->process, first, failure) : json_incref(first);
	if (!process)
		return -EINVAL;
	labels_warn(arguments->apparmor, arguments->process_label);
	if (arguments->process)
		labels_warn_of_process(process);
	error = arguments->process ? 0 : change_process(arguments, process, failure);
	if (error == 0)
		error = config_parse_process(&config, process, out, failure);
	json_decref(process);
	return error;
}

static int prepare(const struct arguments *arguments, struct execution *execution, struct failure *failure)
{
	SCOPED_STATE struct state state = STATE_NONE;
	int error = state_open(arguments->root, arguments->operands[0], &state, failure);
	if (error < 0)
		return error;
	enum container_status status = state_status(&state);
	if (status != STATUS_RUNNING && status != STATUS_CREATED &&
	    !(status == STATUS_PAUSED && arguments->ignore_paused))
		return refuse(failure, "cannot exec in a %s container", status_name(status));
	error = describe_process(arguments, &state, &execution->process, failure);
	if (error == 0)
		error = console_check(&execution->process, arguments->console_socket, arguments->detach,
				      failure);
	if (error == 0 && (execution->connection = session_connect(state.folder, STATE_SOCKET)) < 0)
		return refuse(failure, "cannot reach container %s: %s", state.id,
			      strerror(-execution->connection));
	return error;
}

int oci_exec(const struct arguments *arguments, struct failure *failure)
{
	SCOPED_EXECUTION struct execution execution = {.connection = -1};
	SCOPED_CONSOLE struct console console = CONSOLE_NONE;
	struct stand_in_handle handle = {0};
	int error = prepare(arguments, &execution, failure);
	if (error == 0)
		error = console_open(&console, &execution.process, arguments->console_socket, failure);
	if (error == 0)
		error = stand_in_start(&handle, &console, live, &execution, failure);
	host_close(&execution.connection);
	if (error == 0)
		error = stand_in_await(&handle, failure);
	if (error == 0)
		error = stand_in_write_pid(&handle, arguments->pid_file, failure);
	if (error < 0) {
		stand_in_abandon(&handle);
		return error;
	}
	stand_in_hold_signals();
	stand_in_proceed(&handle);
	return arguments->detach ? 0 : stand_in_attend(&handle, &console);
}

// It is the container's own process but for its program and variables. Hanging up on it kills it.
static int prepare_hook(const struct hook *hook, const struct state *state, struct execution *execution)
{
	struct failure failure;
	SCOPED_CONFIG struct config config = {0};
	int error = state_load_config(state, CONFIG_WHOLE, &config, &failure);
	json_t *process = json_object_get(config.document, "process"),
	       *words = json_of_strings(hook->arguments.items);
	json_array_set_new(words, 0, json_string(hook->path));
	if (json_object_set_new(process, "args", words) < 0 ||
	    (hook->environment.count > 0 &&
	     json_object_set_new(process, "env", json_of_strings(hook->environment.items)) < 0))
		return error < 0 ? error : -ENOMEM;
	if (error == 0)
		error = config_parse_process(&config, process, &execution->process, &failure);
	execution->process.job.options.awaits_start = false;
	execution->connection = error < 0 ? error : session_connect(state->folder, STATE_SOCKET);
	return execution->connection < 0 ? execution->connection : 0;
}

int hook_run_inside(const struct hook *hook, int input, int output, void *state)
{
	SCOPED_EXECUTION struct execution execution = {.connection = -1};
	nanos deadline = deadline_after(hook->timeout);
	int error = prepare_hook(hook, state, &execution);
	if (error == 0)
		error = session_send_command(execution.connection, &execution.process.job,
					     (int[]){input, output, output, -1});
	while (error == 0 && await_readable(execution.connection, deadline)) {
		struct note note = hear(execution.connection, output);
		if (note.kind == NOTE_ENDED || note.kind == NOTE_NOT_STARTED)
			return note.kind == NOTE_ENDED ? note.value : -note.value;
	}
	return error < 0 ? error : -ETIMEDOUT;
}
