#include "run/sentry/boot.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/host.h"
#include "base/log.h"
#include "gofer/wire/report.h"
#include "platform/debug/crash.h"
#include "platform/lockdown/sentry.h"
#include "run/sentry/command.h"
#include "run/sentry/mounts.h"
#include "run/sentry/session.h"
#include "run/sentry/sizing.h"
#include "sentry/fs/gofer/gofer.h"
#include "sentry/fs/host/stream.h"
#include "sentry/net/network.h"
#include "sentry/shortcut/answers.h"
#include "sentry/task/init.h"
#include "sentry/task/machine.h"
#include "syscalls/dispatch.h"
#include "syscalls/stats.h"

#define LINGERING_MILLISECONDS 1000

// All that the kernel needs from the host, gathered before the lockdown.
struct boot {
	struct job job;
	struct workload_policy policy;
	struct command_plan command;
	struct gofer_identity identity;
	struct init_options init;
	enum wire_transport file_transport;
	int net_gofer;
};

static void require(int result, const char *action)
{
	if (result < 0)
		give_up("cannot %s: %s", action, strerror(-result));
}

static void read_launch(struct boot *boot)
{
	struct helper_launch launch;
	helper_start(&launch);
	require(job_decode(&launch.part, &boot->job), "read the command");
	require(workload_policy_decode(&launch.part, &boot->policy), "read the policy");
	boot->file_transport = launch.files_by_stream ? WIRE_STREAM : WIRE_SOCKET;
	buffer_free(&launch.storage);
}

static int if_given(int fd)
{
	return fcntl(fd, F_GETFD) < 0 ? -1 : fd;
}

// Before anything is opened, which would take the number of a descriptor that was not given.
static void note_descriptors(struct boot *boot)
{
	boot->command.control = HELPER_CONTROL_FD;
	for (int i = 0; i < 3; i++)
		boot->command.descriptors[i] = if_given(HELPER_STDIO_FD + i);
	boot->net_gofer = if_given(HELPER_NET_FD);
	boot->command.descriptors[COMMAND_TERMINAL] = if_given(HELPER_TERMINAL_FD);
	boot->command.collection = if_given(HELPER_COLLECTION_FD);
}

static void describe_host(struct boot *boot)
{
	const struct container_traits *container = &boot->policy.container;
	boot->identity = (struct gofer_identity){geteuid(), boot->policy.uid, getegid(), boot->policy.gid};
	boot->init = (struct init_options){
		.dispatch = boot->job.options.stats ? stats_dispatch : syscall_dispatch,
		.uid = boot->policy.uid,
		.gid = boot->policy.gid,
		.hostname = *container->hostname ? container->hostname : SANDBOX_HOSTNAME,
		.is_container = container->is_container,
	};
	if (*container->domainname)
		snprintf(machine()->names.domainname, sizeof machine()->names.domainname, "%s",
			 container->domainname);
	sizing_apply(&boot->policy.limits, boot->job.options.is_in_vm, boot->job.options.limits, &boot->init);
}

// Stubs stay dumpable, for the Sentry to reach their memory. A core limit of 1 stops even piped dumps, but a
// hard limit of 0 cannot be raised to it.
static void forbid_core_dumps(void)
{
	if (setrlimit(RLIMIT_CORE, &(struct rlimit){1, 1}) < 0)
		require((int)host_result(setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0})),
			"turn core dumps off");
}

static void run_kernel(void *argument)
{
	struct boot *boot = argument;
	require(gofer_connect(HELPER_PEER_FD, boot->file_transport, boot->identity), "reach the file gofer");
	if (boot->job.options.is_in_vm) {
		host_streams_are_remote();
		require(gofer_measure_by(GUEST_MEASURE_FD), "reach the guest's init");
	}
	require(init_start(&boot->init), "start init");
	network_boot(boot->net_gofer, boot->policy.container.network_share);
	if (boot->job.options.trace)
		syscall_trace_enable();
	if (boot->job.options.stats)
		answers_forbid();

	struct failure failure;
	int error = mounts_build(&boot->policy, &failure);
	if (error == 0 && boot->policy.container.is_container)
		error = session_run_container(&boot->command, &failure);
	else if (error == 0)
		error = boot->job.command.count > 0
				? command_run(&boot->command, &failure)
				: session_serve(&boot->policy, HELPER_CONTROL_FD, &failure);
	if (error < 0)
		log_error("%s", failure.text);
	// The host is about to end the machine, and our exit would only keep it busy.
	if (error == 0 && boot->job.options.is_in_vm)
		poll(NULL, 0, LINGERING_MILLISECONDS);
	_exit(error < 0 ? EXIT_REFUSED : 0);
}

int sentry_boot(void)
{
	static struct boot boot = {.command = {&boot.job, &boot.policy}};
	note_descriptors(&boot);
	crash_handler_install(SENTRY_NAME);
	read_launch(&boot);
	if (boot.job.options.failing_allocation)
		syscall_faults_enable(boot.job.options.failing_allocation);
	describe_host(&boot);
	forbid_core_dumps();

	require(sentry_enter_domain(), "confine the Sentry with Landlock");
	int platform = platform_start(boot.job.options.platform);
	if (platform < 0)
		return EXIT_REFUSED;
	report_count(TALLY_PTRACE, platform == PLATFORM_PTRACE);
	require(sentry_install_filter(), "confine the Sentry with seccomp");
	fiber_main(run_kernel, &boot);
}
