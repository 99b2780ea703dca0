#include "run/sentry/command.h"

#include <string.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/escape.h"
#include "policy/variables.h"
#include "run/helper.h"
#include "run/search_path.h"
#include "sentry/fs/host/stdio.h"
#include "sentry/loader/exec.h"
#include "sentry/task/init.h"
#include "sentry/task/task.h"
#include "sentry/vfs/fd_table.h"
#include "sentry/vfs/fs_context.h"
#include "syscalls/stats.h"

struct running_command {
	const struct command_plan *plan;
	struct failure *failure;
	bool is_prepared; // so an error is the program's, not ours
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

static int open_stdio(struct task *task, const int host_fds[3])
{
	for (int fd = 0; fd < 3; fd++) {
		if (host_fds[fd] < 0)
			continue;
		SCOPED_FILE struct file *file = NULL;
		int error = stdio_open(task, host_fds[fd], &file);
		if (error == 0)
			error = fd_table_set(task->files, fd, file, false);
		if (error < 0)
			return error;
	}
	stdio_attach_terminal(task);
	return 0;
}

static int prepare(struct task *task, const struct command_plan *plan, struct failure *failure)
{
	task->fs = fs_context_new(plan->job->options.umask);
	task->files = fd_table_new();
	if (!task->fs || !task->files)
		return out_of_memory(failure);
	int error = enter_folder(task, plan->policy->folder);
	if (error < 0)
		return refuse(failure, "cannot start in %s: %s; choose another folder with -C",
			      escaped(plan->policy->folder).text, strerror(-error));
	error = open_stdio(task, plan->stdio);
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
	const struct command_plan *plan = command->plan;
	int error = prepare(task, plan, command->failure);
	if (error < 0)
		return error;
	command->is_prepared = true;
	return execute(task, plan->job->command.items, plan->policy->environment.items);
}

static void obey(struct process *process, struct note note)
{
	siginfo_t info = signal_from_kernel(note.kind == NOTE_CONTINUE ? SIGCONT : note.value);
	if (note.kind == NOTE_SIGNAL) {
		// As Linux shows a sender outside the receiver's pid namespace.
		info.si_code = SI_USER;
		signal_send_process(process, &info);
	} else if (note.kind == NOTE_CONTINUE || !stdio_terminal_signal(note.value)) {
		if (process->group)
			signal_send_group(process->group, &info);
	}
}

static void read_notes(struct host_watch *watch, uint32_t events)
{
	struct running_command *command = container_of(watch, struct running_command, control);
	struct note note;
	int got;
	while ((got = note_receive(command->plan->control, &command->notes, &note)) > 0)
		obey(command->process, note);
	if (got < 0)
		_exit(EXIT_REFUSED);
}

static int follow(struct running_command *command)
{
	int control = command->plan->control;
	command->control.ready = read_notes;
	int error = host_watch_start(&command->control, control, EPOLLIN);
	if (error < 0)
		return refuse(command->failure, "cannot listen to the supervisor: %s", strerror(-error));
	int status;
	while (status = init_wait(command->process), WIFSTOPPED(status))
		note_send(control, NOTE_STOPPED, WSTOPSIG(status));
	host_watch_stop(&command->control);
	if (command->plan->job->options.stats)
		stats_print();
	note_send(control, NOTE_ENDED, status);
	return 0;
}

int command_run(const struct command_plan *plan, struct failure *failure)
{
	struct running_command running = {.plan = plan, .failure = failure};
	struct command command = {.start = start,
				  .argument = &running,
				  .ignored = plan->job->options.ignored_signals,
				  .can_suspend = plan->job->options.can_suspend};
	failure_set(failure, "out of memory");
	int error = init_spawn(&command, &running.process);
	if (error == 0) {
		error = follow(&running);
		process_put(running.process);
	} else if (running.is_prepared) {
		note_send(plan->control, NOTE_NOT_STARTED, -error);
		error = 0;
	}
	return error;
}
