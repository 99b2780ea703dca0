#include "run/oci/supervisor.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/host.h"
#include "base/log.h"
#include "run/limits/kernel_text.h"
#include "run/oci/cgroups.h"
#include "run/oci/facade.h"
#include "run/oci/held.h"
#include "run/oci/journal.h"
#include "run/oci/waiting.h"
#include "run/resolve/caller.h"
#include "run/session/registry.h"
#include "run/supervisor/process.h"
#include "run/supervisor/run.h"

struct supervisor {
	struct stand_in *self;
	struct run run;
	int listener;
	int events; // an epoll descriptor of the run's, the listener and the connections that have not spoken
	const json_t *cgroups;
	bool has_started;
	pthread_mutex_t turn; // held by the first thread until it has no more to do
};

static void fail_launch(struct run *run, const struct failure *failure)
{
	run_end(run, outcome_of_failure("launch", failure));
}

static int meet(struct stand_in *self, struct failure *failure)
{
	return stand_in_meet(self) ? 0
				   : refuse(failure, "the command that was creating the container is gone");
}

// The helpers inherit both. The Sentry holds a descriptor of the host's for each of many open files.
static void adopt_attributes(const struct oci_process *process)
{
	struct rlimit files;
	rlim_t wanted = process->job.options.limits[RLIMIT_NOFILE].rlim_max;
	if (getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_max < wanted)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_cur, wanted});
	int error = process->adjusts_oom_score ? kernel_text_write(AT_FDCWD, "/proc/self/oom_score_adj", "%d",
								   process->job.persona.oom_score_adjustment)
					       : 0;
	if (error < 0)
		journal_warning("process.oomScoreAdj: cannot set it on the host: %s", strerror(-error));
}

static int enter(struct stand_in *self, const struct supervisor_plan *plan, struct failure *failure)
{
	struct config *config = plan->config;
	adopt_attributes(&config->process);
	int error = state_claim(plan->state, failure);
	if (error == 0)
		error = namespaces_join(&config->namespaces, failure);
	if (error == 0)
		error = meet(self, failure);
	if (error == 0)
		error = namespaces_make(&config->namespaces, config->settings.container, failure);
	if (error == 0)
		error = meet(self, failure);
	if (error == 0)
		error = hooks_run(&config->hooks, HOOK_CREATE_CONTAINER, state_describe(plan->state),
				  hook_run_on_host, NULL, failure);
	return error;
}

static int watch(const struct supervisor *supervisor, int fd)
{
	return (int)host_result(
		epoll_ctl(supervisor->events, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {.fd = fd}}));
}

// Before the start there is no program to handle a signal, and the container is ended by those that ask for
// it.
static void pass_signal(struct supervisor *supervisor, struct note note)
{
	struct run *run = &supervisor->run;
	int signal = note.value;
	if (!supervisor->has_started && (signal == SIGTERM || signal == SIGINT || signal == SIGQUIT))
		run_end(run, outcome_of_wait_status(W_EXITCODE(0, signal)));
	else if (supervisor->has_started || signal == SIGKILL)
		sandbox_send(run->sandbox, note.kind, signal);
	if (signal == SIGKILL)
		oversight_suspend(run, false);
}

static void obey(struct supervisor *supervisor, int connection, struct note note)
{
	static const char busy[] = "sentryrun: the container has too many commands waiting to start\n";
	struct run *run = &supervisor->run;
	switch (note.kind) {
	case NOTE_COMMAND:
		if (sandbox_pass_connection(run->sandbox, connection) == -EAGAIN)
			note_send_short(connection, NOTE_TEXT, busy, strlen(busy));
		return;
	case NOTE_START:
		supervisor->has_started = true;
		sandbox_send(run->sandbox, NOTE_START, 0);
		break;
	case NOTE_SIGNAL:
	case NOTE_SIGNAL_ALL:
		pass_signal(supervisor, note);
		break;
	case NOTE_PAUSE:
	case NOTE_RESUME:
		oversight_suspend(run, note.kind == NOTE_PAUSE);
		break;
	default:
		return;
	}
	note_send(connection, NOTE_CONTINUE, 0);
}

// A note is sent whole, so it is there once the connection is readable.
static void serve_connection(struct supervisor *supervisor, int fd)
{
	SCOPED_FD int connection = fd;
	struct note note;
	epoll_ctl(supervisor->events, EPOLL_CTL_DEL, connection, NULL);
	if (note_receive(connection, &(struct note_reader){0}, &note, NULL) > 0)
		obey(supervisor, connection, note);
}

// The folder of the socket keeps other users out.
static void accept_connection(const struct supervisor *supervisor)
{
	int connection = accept4(supervisor->listener, NULL, NULL, SOCK_CLOEXEC);
	if (connection >= 0 && watch(supervisor, connection) < 0)
		close(connection);
}

static void take_turn(struct supervisor *supervisor)
{
	struct note signal;
	struct epoll_event event;
	if (stand_in_wait(supervisor->self, supervisor->events, &signal))
		pass_signal(supervisor, signal);
	if (run_has_ended(&supervisor->run) || epoll_wait(supervisor->events, &event, 1, 0) < 1)
		return;
	if (event.data.fd == supervisor->run.events)
		run_poll(&supervisor->run);
	else if (event.data.fd == supervisor->listener)
		accept_connection(supervisor);
	else
		serve_connection(supervisor, event.data.fd);
}

static void launch(struct supervisor *supervisor)
{
	struct failure failure;
	struct run *run = &supervisor->run;
	const struct stand_in *self = supervisor->self;
	if (supervisor_become(&(struct job_options){0}, &failure) < 0)
		fail_launch(run, &failure);
	run_prepare(run);
	run_launch(run, (struct lent_descriptors){{self->stdio[0], self->stdio[1], self->stdio[2]},
						  self->terminal_channel,
						  -1});
	if (run_has_ended(run))
		return;
	supervisor->events = epoll_create1(EPOLL_CLOEXEC);
	if (watch(supervisor, run->events) < 0 || watch(supervisor, supervisor->listener) < 0) {
		failure_set(&failure, "cannot watch the sandbox: %s", strerror(errno));
		fail_launch(run, &failure);
	}
	while (!run_has_ended(run) && !run->is_created)
		take_turn(supervisor);
	if (run->outcome.exec_error)
		stand_in_explain_exec(run->job.command.items[0], run->outcome.exec_error,
				      &run->outcome.message);
}

// Short of memory, the host may pick a helper to kill, which looks like a breakage.
static void finish(struct supervisor *supervisor)
{
	struct run *run = &supervisor->run;
	host_close(&supervisor->listener);
	run_stop(run);
	if (run->outcome.status == OUTCOME_ERROR && cgroups_ran_out_of_memory(supervisor->cgroups)) {
		run->outcome = (struct outcome){OUTCOME_LIMIT, EXIT_KILLED, .limit = limit_key(LIMIT_MEMORY)};
		failure_set(&run->outcome.message, "the container ran out of memory");
	}
	if (supervisor->has_started)
		held_report(&run->policy);
	run_finish(run);
}

static void *serve(void *context)
{
	struct supervisor *supervisor = context;
	struct run *run = &supervisor->run;
	struct failure failure;
	pthread_mutex_lock(&supervisor->turn);
	if (!run_has_ended(run) && meet(supervisor->self, &failure) < 0)
		fail_launch(run, &failure);
	if (!run_has_ended(run))
		stand_in_detach(supervisor->self);
	while (!run_has_ended(run))
		take_turn(supervisor);
	finish(supervisor);
	pthread_mutex_unlock(&supervisor->turn);
	return NULL;
}

// The work needs the host's files, so it passes to a thread that keeps them.
static void serve_behind_facade(struct supervisor *supervisor)
{
	struct run *run = &supervisor->run;
	struct failure failure;
	pthread_t server;
	pthread_mutex_lock(&supervisor->turn);
	int error = pthread_create(&server, NULL, serve, supervisor);
	if (error)
		failure_set(&failure, "cannot start: %s", strerror(error));
	if (error || (!run_has_ended(run) && facade_enter(&run->policy, &failure) < 0))
		fail_launch(run, &failure);
	pthread_mutex_unlock(&supervisor->turn);
	if (error)
		serve(supervisor);
	else
		pthread_join(server, NULL);
}

int supervisor_live(struct stand_in *self, void *context)
{
	const struct supervisor_plan *plan = context;
	struct config *config = plan->config;
	struct failure failure;
	struct caller caller;
	int error = caller_identify(&caller) < 0 ? out_of_memory(&failure) : enter(self, plan, &failure);
	// An image sets the other variables, and HTTPS_PROXY among them would steer the net gofer.
	caller.environment = config->secrets.items;
	struct supervisor supervisor = {self,
					{&caller, config->settings, .job = config->process.job},
					plan->listener,
					.events = -1,
					.cgroups = json_object_get(plan->state->record, "cgroups"),
					.turn = PTHREAD_MUTEX_INITIALIZER};
	struct run *run = &supervisor.run;
	json_decref(TAKE(config->document));
	if (error < 0)
		fail_launch(run, &failure);
	launch(&supervisor);
	serve_behind_facade(&supervisor);
	return run->outcome.exit_code;
}

int supervisor_ask(const struct state *state, enum note_kind kind, int value, nanos patience)
{
	struct note answer;
	SCOPED_FD int connection = session_connect(state->folder, STATE_SOCKET);
	int error = connection < 0 ? connection : note_send(connection, kind, value);
	if (error == 0 && !await_readable(connection, deadline_after(patience)))
		error = -ETIMEDOUT;
	if (error == 0)
		error = note_receive(connection, &(struct note_reader){0}, &answer, NULL);
	if (error == -ENOENT || error == -EPIPE || error == -ECONNRESET)
		return -ESRCH;
	return error < 0 ? error : 0;
}
