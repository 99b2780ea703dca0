#include "run/sentry/session.h"

#include <string.h>
#include <sys/epoll.h>

#include "base/alloc.h"
#include "base/host.h"
#include "platform/fiber.h"
#include "run/helper/helper.h"
#include "sentry/task/init.h"

// Well above what execve takes.
#define MAX_JOB_BYTES (16 * MIB)
// How long a container's end waits for those of its other commands to be reported.
#define FAREWELL_TIME SECOND

static size_t running_commands;
static struct fiber *awaits_their_end;

struct session_command {
	struct job job;
	struct command_plan plan;
};

struct listener {
	struct host_watch watch;
	struct fiber *fiber;
};

static int read_request(struct session_command *command)
{
	SCOPED_BUFFER struct buffer body = {0};
	for (;;) {
		struct note note;
		SCOPED_FD int descriptor = -1;
		host_call_begin();
		int error = note_await(command->plan.control, &note, &body, MAX_JOB_BYTES, &descriptor);
		host_call_end();
		if (error < 0)
			return error;
		if (note.kind == NOTE_JOB) {
			struct cursor cursor = cursor_over(body.data, body.length);
			return job_decode(&cursor, &command->job);
		}
		if (note.kind != NOTE_DESCRIPTOR || (uint32_t)note.value >= COMMAND_DESCRIPTOR_COUNT)
			return -EPROTO;
		if (descriptor < 0)
			return -EMFILE;
		host_close(&command->plan.descriptors[note.value]);
		command->plan.descriptors[note.value] = take_fd(&descriptor);
	}
}

static void refuse_connection(int connection, const struct failure *failure)
{
	SCOPED_BUFFER struct buffer line = {0};
	buffer_printf(&line, "sentryrun: %s\n", failure->text);
	note_send_short(connection, NOTE_TEXT, buffer_text(&line), line.length);
	command_report_end(connection, NOTE_ABORTED, EXIT_REFUSED);
}

static int run_counted(struct command_plan *plan, struct failure *failure)
{
	if (plan->policy->container.is_container && !init_of_container())
		return refuse(failure, "the container has stopped");
	running_commands++;
	int error = command_run(plan, failure);
	if (--running_commands == 0 && awaits_their_end)
		fiber_wake(awaits_their_end);
	return error;
}

static void serve_command(void *argument)
{
	SCOPED_MEM struct session_command *command = argument;
	struct command_plan *plan = &command->plan;
	struct failure failure;
	int error = read_request(command);
	if (error < 0)
		failure_set(&failure, "the session cannot take the command: %s", strerror(-error));
	else if (command->job.command.count == 0)
		command_report_end(plan->control, NOTE_ENDED, 0);
	else
		error = run_counted(plan, &failure);
	if (error < 0)
		refuse_connection(plan->control, &failure);
	for (size_t i = 0; i < COMMAND_DESCRIPTOR_COUNT; i++)
		host_close(&plan->descriptors[i]);
	host_close(&plan->control);
	job_free(&command->job);
}

static void accept_command(const struct workload_policy *policy, int *connection)
{
	struct session_command *command = mem_alloc(sizeof(*command));
	if (command && fiber_start(serve_command, command)) {
		command->plan =
			(struct command_plan){&command->job,       policy,           {-1, -1, -1, -1},
					      take_fd(connection), .collection = -1, .in_session = true};
		return;
	}
	struct failure failure;
	out_of_memory(&failure);
	refuse_connection(*connection, &failure);
	mem_free(command);
}

static void wake_listener(struct host_watch *watch, uint32_t events)
{
	fiber_wake(container_of(watch, struct listener, watch)->fiber);
}

int session_serve(const struct workload_policy *policy, int control, struct failure *failure)
{
	struct listener listener = {{.ready = wake_listener}, fiber_self()};
	struct note_reader reader = {0};
	int got = host_watch_start(&listener.watch, control, EPOLLIN);
	while (got >= 0) {
		struct note note;
		SCOPED_FD int connection = -1;
		got = note_receive(control, &reader, &note, &connection);
		if (got == 0)
			fiber_sleep(NEVER);
		else if (got > 0 && note.kind == NOTE_COMMAND && connection >= 0)
			accept_command(policy, &connection);
	}
	host_watch_stop(&listener.watch);
	return refuse(failure, "cannot listen to the supervisor: %s", strerror(-got));
}

static void end_other_commands(void)
{
	command_signal_all(SIGKILL);
	awaits_their_end = fiber_self();
	for (nanos deadline = deadline_after(FAREWELL_TIME); running_commands && clock_now() < deadline;)
		fiber_sleep(deadline);
	awaits_their_end = NULL;
}

int session_run_container(struct command_plan *plan, struct failure *failure)
{
	plan->accept = accept_command;
	plan->conclude = end_other_commands;
	return command_run(plan, failure);
}
