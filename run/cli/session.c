#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "base/host.h"
#include "base/log.h"
#include "policy/flags.h"
#include "policy/variables.h"
#include "run/cli/commands.h"
#include "run/cli/words.h"
#include "run/session/client.h"
#include "run/session/registry.h"

// Each action gives the exit status, or a negative errno.
struct order {
	const struct invocation *invocation;
	const char *name;
	char *const *words; // after the name
	struct failure *failure;
};

static void repeat_last_words(int folder, const char *name)
{
	SCOPED_BUFFER struct buffer words = {0};
	session_take_last_words(folder, name, &words);
	if (!words.length)
		return;
	log_error("the last session named %s has ended, saying:", name);
	host_result(write(STDERR_FILENO, words.data, words.length));
}

static int connect_to(const struct order *order)
{
	SCOPED_FD int folder = session_folder_open(false, order->failure);
	if (folder < 0 && folder != -ENOENT)
		return folder;
	int connection = folder < 0 ? folder : session_connect(folder, order->name);
	if (connection == -ENOENT && folder >= 0)
		repeat_last_words(folder, order->name);
	if (connection == -ENOENT)
		return refuse(order->failure,
			      "no session named %s is running; `sentryrun session list` shows those that are",
			      order->name);
	if (connection < 0)
		return refuse(order->failure, "cannot reach the session %s: %s", order->name,
			      strerror(-connection));
	return connection;
}

static int read_options(const struct order *order, struct settings *settings)
{
	int used = flags_parse(order->words, order->invocation->caller, settings, order->failure);
	if (used >= 0 && order->words[used])
		return refuse(
			order->failure,
			"session start takes no command; run %s with `sentryrun session exec %s -- ...`",
			escaped(order->words[used]).text, order->name);
	return used;
}

static int launch(const struct order *order, struct run *run, int folder)
{
	int ends[2] = {-1, -1};
	long child = host_result(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends));
	SCOPED_FD int connection = ends[0];
	signal(SIGCHLD, SIG_DFL);
	if (child >= 0)
		child = host_result(fork());
	if (child == 0) {
		host_close(&connection);
		_exit(session_supervise(run, (struct session_place){order->name, folder, ends[1]}));
	}
	host_close(&ends[1]);
	if (child < 0)
		return refuse(order->failure, "cannot start the session: %s", strerror((int)-child));
	int status = session_await_start(connection);
	// One that cannot run commands is of no use. It is our child, so its id is still its own.
	if (status != 0 && child > 0 && kill((pid_t)child, SIGTERM) == 0)
		waitpid((pid_t)child, NULL, 0);
	return status;
}

// Connecting to each is what removes the dead.
static void sweep(int folder)
{
	SCOPED_STRINGS struct strings names = {0};
	if (session_names(folder, &names) < 0)
		return;
	for (size_t i = 0; i < names.count; i++) {
		int connection = session_connect(folder, names.items[i]);
		host_close(&connection);
	}
}

static int start(const struct order *order)
{
	struct run run = {.caller = order->invocation->caller};
	int status = read_options(order, &run.settings);
	SCOPED_FD int folder = status < 0 ? status : session_folder_open(true, order->failure);
	if (folder >= 0) {
		sweep(folder);
		repeat_last_words(folder, order->name);
	}
	status = folder < 0 ? folder : launch(order, &run, folder);
	settings_free(&run.settings);
	return status;
}

static int set_variable(const struct order *order, const char *text, struct job *job)
{
	const char *value = variables_get(order->invocation->caller->environment, text);
	int error = 0;
	if (!*text || *text == '=')
		return refuse(order->failure, "-e: a variable needs a name");
	if (strchr(text, '='))
		error = variables_put(&job->variables, text);
	else if (value)
		error = variables_set(&job->variables, text, value);
	return error < 0 ? out_of_memory(order->failure) : 0;
}

static int read_command(const struct order *order, struct job *job)
{
	char *const *words = order->words;
	int error = isatty(STDIN_FILENO) || isatty(STDOUT_FILENO) ? set_variable(order, "TERM", job) : 0;
	while (error == 0 && *words && words[0][0] == '-' && strcmp(*words, "--") != 0) {
		const char *value;
		if (flag_take(&words, "--env", 'e', &value) && value) {
			error = set_variable(order, value, job);
		} else if (flag_take(&words, "--chdir", 'C', &value) && value) {
			mem_free(job->folder);
			job->folder = mem_strdup(value);
			error = job->folder ? 0 : out_of_memory(order->failure);
		} else {
			error = refuse(order->failure,
				       "session exec takes only -C DIR and -e NAME[=VALUE]; the other flags "
				       "belong to session start");
		}
	}
	if (error == 0 && *words && strcmp(*words, "--") == 0)
		words++;
	if (error == 0 && !*words)
		error = refuse(order->failure, "usage: sentryrun session exec NAME -- COMMAND [ARG...]");
	for (; error == 0 && *words; words++)
		if (strings_add(&job->command, *words) < 0)
			error = out_of_memory(order->failure);
	return error;
}

static int execute(const struct order *order)
{
	struct job job = {0};
	int error = read_command(order, &job);
	SCOPED_FD int connection = error < 0 ? error : connect_to(order);
	int status = connection < 0 ? connection
				    : session_execute(connection, &order->invocation->inheritance, &job);
	job_free(&job);
	return status;
}

static int stop(const struct order *order)
{
	if (*order->words)
		return refuse(order->failure, "usage: sentryrun session stop NAME");
	SCOPED_FD int connection = connect_to(order);
	return connection < 0 ? connection : session_stop(connection);
}

static void describe(int folder, const char *name, struct buffer *out)
{
	SCOPED_FD int connection = session_connect(folder, name);
	struct session_description session;
	int error = connection < 0 ? connection : session_describe(connection, &session);
	if (error == -ETIMEDOUT)
		buffer_printf(out, "%-20s (does not answer)\n", name);
	if (error < 0)
		return;
	char started[32] = "";
	struct tm parts;
	if (gmtime_r(&(time_t){session.started}, &parts))
		strftime(started, sizeof(started), "%FT%TZ", &parts);
	buffer_printf(out, "%-20s %-8d %-21s %u\n", name, session.pid, started, session.running);
}

static int list(const struct order *order)
{
	if (*order->words)
		return refuse(order->failure, "usage: sentryrun session list");
	SCOPED_FD int folder = session_folder_open(false, order->failure);
	if (folder < 0)
		return folder == -ENOENT ? 0 : folder;
	SCOPED_STRINGS struct strings names = {0};
	int error = session_names(folder, &names);
	if (error < 0)
		return refuse(order->failure, "cannot list the sessions: %s", strerror(-error));
	SCOPED_BUFFER struct buffer out = {0};
	if (isatty(STDOUT_FILENO))
		buffer_printf(&out, "%-20s %-8s %-21s %s\n", "NAME", "PID", "STARTED", "COMMANDS");
	for (size_t i = 0; i < names.count; i++)
		describe(folder, names.items[i], &out);
	return print_result(&out, 0);
}

static int dispatch(const struct invocation *invocation, struct failure *failure)
{
	static const struct {
		const char *word;
		int (*run)(const struct order *order);
		bool takes_name;
	} actions[] = {
		{"start", start, true}, {"exec", execute, true}, {"stop", stop, true}, {"list", list, false}};
	char *const *words = invocation->words;
	for (size_t i = 0; words[0] && i < ARRAY_SIZE(actions); i++) {
		if (strcmp(words[0], actions[i].word) != 0)
			continue;
		if (!actions[i].takes_name)
			return actions[i].run(&(struct order){invocation, NULL, words + 1, failure});
		if (!words[1] || words[1][0] == '-')
			return refuse(failure, "the name comes first: sentryrun session %s NAME", words[0]);
		int error = session_name_check(words[1], failure);
		return error < 0 ? error
				 : actions[i].run(&(struct order){invocation, words[1], words + 2, failure});
	}
	return refuse(failure,
		      "expected `session start`, `exec`, `list` or `stop`; `sentryrun -- session` runs a "
		      "program of that name");
}

int session_command(const struct invocation *invocation)
{
	char *const *words = invocation->words;
	bool has_command = words[0] && strcmp(words[0], "exec") == 0 && words[1] && words[1][0] != '-';
	if (!has_command && asks_for_help(words))
		return help_command(invocation);
	struct failure failure;
	int status = dispatch(invocation, &failure);
	return status < 0 ? report_failure(&failure) : status;
}
