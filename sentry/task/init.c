#include "sentry/task/init.h"

#include <errno.h>
#include <string.h>
#include <sys/wait.h>

#include "sentry/task/exit.h"
#include "sentry/task/limits.h"
#include "sentry/task/loop.h"
#include "sentry/task/machine.h"
#include "sentry/task/registry.h"
#include "sentry/task/scheduling.h"
#include "sentry/task/session.h"
#include "sentry/task/signal_action.h"
#include "sentry/time/timers.h"

#define DEFAULT_TASK_LIMIT 16384
#define STATUS_NOT_STARTED W_EXITCODE(127, 0)

static struct task *init;
static bool awaits_first_command;

// Lives on the stack of init_spawn, which sleeps until `finished`.
struct launch {
	const struct command *command;
	struct task *task;
	struct fiber *spawner;
	int error;
	bool finished;
};

struct fiber_waiter {
	struct waiter waiter;
	struct fiber *fiber;
};

static struct task *create_process(struct credentials *credentials, signal_set ignored)
{
	struct task *task = task_create(NULL, credentials);
	if (!task)
		return NULL;
	task->process->signals.handlers = signal_handlers_create(ignored);
	if (!task->process->signals.handlers) {
		task_put(task);
		return NULL;
	}
	task_set_name(task, "init");
	task->scheduling = scheduling_initial();
	task->signals.stack = SIGNAL_STACK_NONE;
	task->process->exit_signal = SIGCHLD;
	return task;
}

int init_start(const struct init_options *options)
{
	task_loop_set_dispatcher(options->dispatch);
	machine_describe(options->hostname, options->cpu_count, options->memory_bytes);
	registry_set_task_limit(options->task_limit ? options->task_limit : DEFAULT_TASK_LIMIT);
	SCOPED_CREDENTIALS struct credentials *credentials = credentials_create(options->uid, options->gid);
	init = credentials ? create_process(credentials, 0) : NULL;
	if (!init)
		return -ENOMEM;
	init->state = TASK_SLEEPING;
	limits_initialize(init->process->limits, options->limits, options->open_file_limit);
	awaits_first_command = options->is_container;
	if (options->is_container)
		task_register_hidden(init);
	else
		task_register(init, NULL, NULL);
	return process_start_session(init->process);
}

static void run_command(void *argument)
{
	struct launch *launch = argument;
	struct task *task = launch->task;
	struct process *process = task->process;
	int error = launch->command->leads_session ? process_start_session(process)
						   : process_set_group(process, 0, 0);
	if (!error)
		error = launch->command->start(task, launch->command->argument);
	if (error) {
		process->is_command = false;
		process_end(process, STATUS_NOT_STARTED);
	}
	const bool *is_held = launch->command->is_held;
	launch->error = error;
	launch->finished = true;
	fiber_wake(launch->spawner);
	while (!task_is_killed(task) && is_held && *is_held)
		fiber_sleep(NEVER);
	task_loop(task);
}

int init_spawn(const struct command *command, struct process **out)
{
	if (!registry_has_room())
		return -EAGAIN;
	SCOPED_TASK struct task *task = create_process(init->credentials, command->ignored);
	struct launch launch = {.command = command, .task = task, .spawner = fiber_self()};
	if (!task || !(task->fiber = fiber_start(run_command, &launch)))
		return -ENOMEM;

	struct process *process = task_get(task)->process;
	memcpy(process->limits, init->process->limits, sizeof process->limits);
	process->is_command = true;
	process->can_suspend = command->can_suspend;
	process->parent_tid = init->tid;
	task_register(task, init->process, init->process->group);
	if (awaits_first_command)
		signal_shield(process);
	awaits_first_command = false;
	timers_follow_cpu_limit(process);
	while (!launch.finished)
		fiber_sleep(NEVER);
	if (!launch.error)
		*out = process_get(process);
	return launch.error;
}

static void wake_fiber(struct waiter *waiter, uint32_t events)
{
	fiber_wake(container_of(waiter, struct fiber_waiter, waiter)->fiber);
}

int init_wait(struct process *command)
{
	struct fiber_waiter sleeper = {{.events = WAIT_ANY, .callback = wake_fiber}, fiber_self()};
	wait_queue_add(&init->process->child_events, &sleeper.waiter);
	while (!command->zombie && !(command->can_suspend && WIFSTOPPED(command->unreported)))
		fiber_sleep(NEVER);
	wait_queue_remove(&sleeper.waiter);

	int status = command->zombie ? command->exit_status : command->unreported;
	command->unreported = 0;
	if (command->zombie && !command->reaped)
		process_discard(command);
	return status;
}

struct process *init_of_container(void)
{
	struct process *first = process_find(1);
	return first && first->parent && !first->zombie ? first : NULL;
}
