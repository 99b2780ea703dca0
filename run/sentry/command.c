#include "run/sentry/command.h"

#include <string.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "base/host.h"
#include "policy/path.h"
#include "policy/variables.h"
#include "run/helper/helper.h"
#include "run/search_path.h"
#include "run/sentry/parcels.h"
#include "run/sentry/persona.h"
#include "sentry/fs/gofer/cache/cache.h"
#include "sentry/fs/host/stdio.h"
#include "sentry/loader/exec.h"
#include "sentry/task/init.h"
#include "sentry/task/task.h"
#include "sentry/vfs/fd_table.h"
#include "sentry/vfs/fs_context.h"
#include "sentry/vfs/mount.h"
#include "syscalls/stats.h"

struct running_command {
	struct command_plan *plan;
	struct stdio stdio;
	struct strings environment;
	struct failure *failure;
	bool is_prepared; // so an error is the program's, not ours
	bool is_held;
	struct process *process;
	struct host_watch control;
	struct note_reader notes;
};

static int enter_folder(struct task *task, const char *folder)
{
	SCOPED_PATH struct path path = {0};
	int error = path_lookup(location_at_cwd(NULL, folder), 0, &path);
	return error < 0 ? error : fs_context_set_cwd(task->fs, NULL, &path);
}

static int open_stdio(struct task *task, struct running_command *command)
{
	int *host_fds = command->plan->descriptors;
	for (int fd = 0; fd < 3; fd++) {
		if (host_fds[fd] < 0)
			continue;
		SCOPED_FILE struct file *file = NULL;
		int error = stdio_open(&command->stdio, task, take_fd(&host_fds[fd]), &file);
		if (error == 0)
			error = fd_table_set(task->files, fd, file, false);
		if (error < 0)
			return error;
	}
	stdio_attach_terminal(&command->stdio, task);
	return 0;
}

static const char *home_of(const struct command_plan *plan)
{
	const char *home = variables_get(plan->policy->environment.items, "HOME");
	return home ? home : plan->policy->folder;
}

static int build_environment(const struct command_plan *plan, struct strings *out)
{
	int error = 0;
	for (size_t i = 0; error == 0 && i < plan->policy->environment.count; i++)
		error = strings_add(out, plan->policy->environment.items[i]);
	for (size_t i = 0; error == 0 && i < plan->job->variables.count; i++)
		error = variables_put(out, plan->job->variables.items[i]);
	return error;
}

static char *start_folder(const struct command_plan *plan)
{
	const char *folder = plan->job->folder ? plan->job->folder : ".";
	if (strcmp(folder, "~") == 0 || strncmp(folder, "~/", 2) == 0)
		return mem_printf("%s%s", home_of(plan), folder + 1);
	return path_clean(plan->policy->folder, folder);
}

static int prepare(struct task *task, struct running_command *command)
{
	const struct command_plan *plan = command->plan;
	struct failure *failure = command->failure;
	SCOPED_MEM char *folder = start_folder(plan);
	task->fs = fs_context_new(plan->job->options.umask);
	task->files = fd_table_new();
	if (!folder || !task->fs || !task->files || build_environment(plan, &command->environment) < 0)
		return out_of_memory(failure);
	int error = parcels_place(task, plan->job, home_of(plan), failure);
	if (error < 0)
		return error;
	bool in_container = plan->policy->container.is_container;
	// As with runc, the first command's folder is made if it is missing.
	error = in_container && !plan->in_session ? mount_add_folder(folder) : 0;
	if (error == 0)
		error = enter_folder(task, folder);
	if (error < 0)
		return refuse(failure, "cannot start in %s: %s%s", escaped(folder).text, strerror(-error),
			      in_container ? "" : "; choose another folder with -C");
	if (plan->job->persona.is_set &&
	    (error = persona_assume(task, plan->job, &command->environment, failure)) < 0)
		return error;
	error = open_stdio(task, command);
	return error < 0 ? refuse(failure, "cannot use stdin, stdout or stderr: %s", strerror(-error)) : 0;
}

// As execvp does: a file that may not be run is passed over, and is the answer only if there is no other.
static int execute(struct task *task, char *const *arguments, char *const *environment)
{
	int result = -ENOENT;
	char path[PATH_MAX];
	struct search_path search = search_path_of(arguments[0], variables_get(environment, "PATH"));
	while (search_path_next(&search, path)) {
		int error = exec_program(task, path, arguments, environment);
		if (strchr(arguments[0], '/') || (error != -ENOENT && error != -ENOTDIR && error != -EACCES))
			return error;
		if (error == -EACCES)
			result = error;
	}
	return result;
}

static int start(struct task *task, void *argument)
{
	struct running_command *command = argument;
	int error = prepare(task, command);
	if (error < 0)
		return error;
	command->is_prepared = true;
	return execute(task, command->plan->job->command.items, command->environment.items);
}

void command_signal_all(int signal)
{
	siginfo_t info = signal_from_kernel(signal);
	info.si_code = SI_USER;
	for (struct process *process = process_next(NULL); process; process = process_next(process))
		signal_send_process(process, &info);
}

static void obey(struct running_command *command, struct note note)
{
	struct process *process = command->process;
	if (note.kind == NOTE_START && command->is_held) {
		command->is_held = false;
		if (!process->leader->exiting)
			task_wake(process->leader);
	}
	if (note.kind == NOTE_SIGNAL_ALL && signal_is_valid(note.value))
		command_signal_all(note.value);
	if (note.kind > NOTE_CONTINUE || (note.kind != NOTE_CONTINUE && !signal_is_valid(note.value)))
		return;
	siginfo_t info = signal_from_kernel(note.kind == NOTE_CONTINUE ? SIGCONT : note.value);
	if (note.kind == NOTE_SIGNAL) {
		// As Linux shows a sender outside the receiver's pid namespace.
		info.si_code = SI_USER;
		signal_send_process(process, &info);
	} else if (note.kind == NOTE_CONTINUE || !stdio_terminal_signal(&command->stdio, note.value)) {
		if (process->group)
			signal_send_group(process->group, &info);
	}
}

// A command does not outlive whoever stands in for it, and nor does the job that it has in the foreground.
static void abandon(struct running_command *command)
{
	if (!command->plan->in_session)
		_exit(EXIT_REFUSED);
	siginfo_t info = signal_from_kernel(SIGKILL);
	stdio_terminal_signal(&command->stdio, SIGKILL);
	if (command->process->group)
		signal_send_group(command->process->group, &info);
	signal_send_process(command->process, &info);
}

static void read_notes(struct host_watch *watch, uint32_t events)
{
	struct running_command *command = container_of(watch, struct running_command, control);
	const struct command_plan *plan = command->plan;
	int got = 1;
	while (got > 0) {
		struct note note;
		SCOPED_FD int connection = -1;
		got = note_receive(plan->control, &command->notes, &note, plan->accept ? &connection : NULL);
		if (got > 0 && note.kind == NOTE_COMMAND && plan->accept && connection >= 0)
			plan->accept(plan->policy, &connection);
		else if (got > 0)
			obey(command, note);
	}
	if (got < 0)
		abandon(command);
}

// Gives the command's status.
static int follow(struct running_command *command)
{
	int control = command->plan->control;
	command->control.ready = read_notes;
	int error = host_watch_start(&command->control, control, EPOLLIN);
	if (error < 0)
		abandon(command);
	else if (command->is_held)
		note_send(control, NOTE_CREATED, 0);
	int status;
	while (status = init_wait(command->process), WIFSTOPPED(status))
		note_send(control, NOTE_STOPPED, WSTOPSIG(status));
	host_watch_stop(&command->control);
	return error < 0 ? refuse(command->failure, "cannot listen for signals: %s", strerror(-error))
			 : status;
}

void command_report_end(int control, enum note_kind kind, int value)
{
	if (note_send(control, kind, value) != -EAGAIN)
		return;
	host_call_begin();
	note_send_patiently(control, kind, value);
	host_call_end();
}

int command_run(struct command_plan *plan, struct failure *failure)
{
	struct running_command running = {
		.plan = plan,
		.stdio = {.terminal_channel = take_fd(&plan->descriptors[COMMAND_TERMINAL])},
		.failure = failure,
		.is_held = plan->job->options.awaits_start};
	struct command command = {.start = start,
				  .argument = &running,
				  .ignored = plan->job->options.ignored_signals,
				  .can_suspend = plan->job->options.can_suspend,
				  .leads_session = plan->in_session || plan->policy->container.is_container,
				  .is_held = &running.is_held};
	failure_set(failure, "out of memory");
	int error = init_spawn(&command, &running.process);
	strings_free(&running.environment);
	int status = error == 0 ? follow(&running) : error;
	if (error == 0)
		process_put(running.process);
	if (plan->conclude)
		plan->conclude();
	stdio_revoke(&running.stdio);
	cache_write_all_back();
	if (plan->collection >= 0)
		parcels_collect(plan->job, home_of(plan), plan->collection);
	if (plan->job->options.stats)
		stats_print();

	if (status >= 0)
		command_report_end(plan->control, NOTE_ENDED, status);
	else if (error < 0 && (running.is_prepared || error == -EAGAIN))
		command_report_end(plan->control, NOTE_NOT_STARTED, -error);
	else
		return status;
	return 0;
}
