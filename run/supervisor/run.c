#include "run/supervisor/run.h"

#include <string.h>
#include <sys/epoll.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "base/host.h"
#include "base/log.h"
#include "policy/variables.h"
#include "run/resolve/container.h"
#include "run/resolve/network.h"
#include "run/resolve/resolve.h"
#include "syscalls/fault_injection.h"

void run_end(struct run *run, struct outcome outcome)
{
	if (!run_has_ended(run))
		run->outcome = outcome;
}

int run_watch(struct run *run, int fd)
{
	return (int)host_result(
		epoll_ctl(run->events, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN}));
}

static void check_command(struct run *run)
{
	struct command_check *check = &run->command_check;
	if (run->job.command.count > 0 && !run->settings.container)
		command_check(run->job.command.items[0], &run->settings, run->caller, &run->policy, check);
	if (check->is_visible && check->remark.length)
		log_notice("%s", buffer_text(&check->remark));
}

static int prepare(struct run *run, struct failure *failure)
{
	const struct settings *settings = &run->settings;
	run->job.options.trace = settings->trace;
	run->job.options.stats = settings->stats;
	if (settings->use_ptrace || settings->use_seccomp)
		run->job.options.platform = settings->use_ptrace ? PLATFORM_PTRACE : PLATFORM_SECCOMP;
	int error = settings->container ? container_resolve(&run->settings, &run->job, &run->policy, failure)
					: policy_resolve(&run->settings, run->caller, &run->policy, failure);
	if (error == 0)
		error = network_prepare(settings, run->caller, &run->policy, failure);
	if (error == 0)
		error = workspace_prepare(&run->workspace, settings, run->caller, &run->policy.files,
					  failure);
	if (error < 0)
		return error;
	run->job.options.is_in_vm = settings->vm.is_wanted;
	if (settings->vm.is_wanted)
		vm_plan_size(&run->vm, &run->policy.workload.limits);
	check_command(run);
	return 0;
}

void run_prepare(struct run *run)
{
	struct failure failure;
	log_set_quiet(run->settings.quiet);
	if (oversight_open(run, &failure) < 0)
		run_end(run, outcome_of_failure("launch", &failure));
	if (!run_has_ended(run) && run->settings.vm.is_wanted &&
	    vm_plan_find(&run->vm, &run->settings, run->caller, &failure) < 0)
		run_end(run, outcome_of_failure("launch", &failure));
	if (!run_has_ended(run) && prepare(run, &failure) < 0)
		run_end(run, outcome_of_failure("policy", &failure));
}

// The debug build can serve files as it does to a virtual machine, without one.
static bool is_stream_under_test(const struct run *run)
{
	return FAULTS_CAN_BE_INJECTED && variables_get(run->caller->environment, "SENTRYRUN_FILES_BY_STREAM");
}

static int start_sandbox(struct run *run, struct lent_descriptors lent, struct failure *failure)
{
	int error = oversight_start(run, failure);
	if (error < 0)
		return error;
	run->is_booting = run->settings.vm.is_wanted;
	if (run->is_booting)
		watchdog_postpone(run->oversight.watchdog);
	const struct janitor *janitor = &run->workspace.janitor;
	struct launch launch = {.record = &run->oversight.record,
				.watchdog = run->oversight.watchdog,
				.policy = &run->policy,
				.job = &run->job,
				.vm = run->is_booting ? &run->vm : NULL,
				.lent = lent,
				.tether = janitor->pid ? janitor->tether : -1,
				.files_by_stream = run->is_booting || is_stream_under_test(run),
				.quiet = run->settings.quiet};
	error = sandbox_start(&launch, &run->sandbox, failure);
	if (error < 0)
		return error;
	run->events = sandbox_descriptor(run->sandbox);
	if (janitor->pid && run_watch(run, janitor->pidfd) < 0)
		return out_of_memory(failure);
	return oversight_watch(run, failure);
}

void run_launch(struct run *run, struct lent_descriptors lent)
{
	struct failure failure;
	if (!run_has_ended(run) && start_sandbox(run, lent, &failure) < 0)
		run_end(run, outcome_of_failure("launch", &failure));
}

static struct outcome explain_exec_error(const struct run *run, int error)
{
	const struct command_check *check = &run->command_check;
	const char *name = run->job.command.count > 0 ? run->job.command.items[0] : "";
	struct outcome outcome = outcome_of_exec_error(name, error);
	if (error == ENOENT && check->is_visible)
		failure_set(
			&outcome.message,
			"cannot run %s: its interpreter was not found in the sandbox; grant that with --read",
			escaped(name).text);
	else if (error == ENOENT && check->remark.length)
		failure_set(&outcome.message, "%s: command not found in the sandbox: %s", escaped(name).text,
			    buffer_text(&check->remark));
	return outcome;
}

static struct outcome outcome_of_breakage(const struct run *run)
{
	return outcome_of_failure(run->is_booting ? "launch" : "internal", &run->outcome.message);
}

int run_poll(struct run *run)
{
	struct failure failure;
	if (janitor_is_lost(&run->workspace.janitor, &failure))
		run_end(run, outcome_of_failure("internal", &failure));
	if (!run_has_ended(run))
		oversight_poll(run);
	if (run_has_ended(run))
		return 0;
	struct sandbox_event event = sandbox_poll(run->sandbox);
	run->is_created |= event.state == SANDBOX_CREATED;
	if (event.state == SANDBOX_BOOTED) {
		run->is_booting = false;
		watchdog_begin(run->oversight.watchdog);
	}
	if (event.state == SANDBOX_ENDED)
		run_end(run, outcome_of_wait_status(event.value));
	else if (event.state == SANDBOX_NOT_STARTED)
		run_end(run, explain_exec_error(run, event.value));
	else if (event.state == SANDBOX_BROKEN)
		run_end(run, outcome_of_breakage(run));
	return event.state == SANDBOX_STOPPED ? event.value : 0;
}

void run_stop(struct run *run)
{
	if (!run->sandbox)
		return;
	if (sandbox_finish(TAKE(run->sandbox), &run->outcome.message))
		run->outcome = outcome_of_breakage(run);
	oversight_stop(run);
}

void run_finish(struct run *run)
{
	run_stop(run);
	workspace_finish(&run->workspace);
	record_conclude(&run->oversight.record,
			run->outcome.exit_code != 0 && run->outcome.status != OUTCOME_DENIED);
	oversight_finish(run, run->workspace.folder);
	if (run->outcome.message.text[0])
		log_error("%s", run->outcome.message.text);
	if (run->workspace.remark.length)
		log_notice("%s", buffer_text(&run->workspace.remark));

	workspace_free(&run->workspace);
	buffer_free(&run->command_check.remark);
	vm_plan_free(&run->vm);
	policy_free(&run->policy);
	job_free(&run->job);
	settings_free(&run->settings);
}
