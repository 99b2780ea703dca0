// Takes the Sentry's place on the host under --vm: starts the monitor in its own process group, confines
// itself, and relays between the guest and the rest. Files do not pass through here, but over a port of their
// own.
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/host.h"
#include "base/log.h"
#include "platform/debug/crash.h"
#include "platform/lockdown/filter.h"
#include "platform/lockdown/privileges.h"
#include "platform/lockdown/sentry.h"
#include "platform/vm/image.h"
#include "run/helper/child.h"
#include "run/vm/console.h"
#include "run/vm/plan.h"
#include "run/vm/relay.h"

#define KVM_BOOT_SECONDS 10
#define EMULATED_BOOT_SECONDS 120
#define LAST_WORDS_MILLISECONDS 200

extern const struct filter relay_filter;

struct host {
	struct vm_plan plan;
	struct relay relay;
	struct console console;
};

static void require(int result, const char *action)
{
	if (result < 0)
		give_up("--vm: cannot %s: %s", action, strerror(-result));
}

// Before anything is opened, which would take the number of a descriptor that was not given.
static void note_descriptors(struct relay *relay)
{
	for (int fd = 0; fd < HELPER_FD_COUNT; fd++)
		relay->descriptors[fd] = fcntl(fd, F_GETFD) < 0 ? -1 : fd;
}

// We keep the file gofer's socket open too, so that the gofer does not end before we have said why the
// machine has.
static void start_machine(struct host *host)
{
	int mux[2], console[2];
	require((int)host_result(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, mux)),
		"make a socket");
	require((int)host_result(pipe2(console, O_CLOEXEC | O_NONBLOCK)), "make a pipe");
	SCOPED_MEM char *helpers = child_find_folder();
	SCOPED_MEM char *programs = helpers ? mem_printf("%s/" GUEST_PROGRAMS_FOLDER, helpers) : NULL;
	require(programs ? 0 : -ENOENT, "find the guest's programs");

	struct failure failure;
	struct guest_image image;
	if (guest_image_open(&image, host->plan.kernel, programs, host->plan.cache, &failure) < 0)
		give_up("--vm: %s", failure.text);
	struct machine machine = {host->plan.shape, image.kernel,   image.initramfs,
				  mux[1],           HELPER_PEER_FD, console[1]};
	if (VM_MONITOR->start(host->plan.monitor, &machine, &failure) < 0)
		give_up("--vm: %s", failure.text);
	guest_image_close(&image);
	close(mux[1]);
	close(console[1]);
	host->relay.mux.line = mux[0];
	host->console.fd = console[0];
}

static _Noreturn void explain_loss(struct host *host, const char *what)
{
	// The monitor may close its ports before it says why.
	struct pollfd ending = {.fd = host->console.fd};
	poll(&ending, 1, ending.fd < 0 ? 0 : LAST_WORDS_MILLISECONDS);
	struct escaped words = console_explanation(&host->console);
	give_up("--vm: the virtual machine %s%s%s", what, *words.text ? ": " : "", words.text);
}

static _Noreturn void explain_lateness(struct host *host, int seconds)
{
	SCOPED_MEM char *what = mem_printf("did not boot under %s within %d seconds",
					   host->plan.shape.is_emulated ? "emulation" : "KVM", seconds);
	explain_loss(host, what ? what : "did not boot in time");
}

// For poll.
static int milliseconds_until(nanos deadline)
{
	if (deadline == NEVER)
		return -1;
	return (int)(max_i64(deadline - clock_now() + MILLISECOND - 1, 0) / MILLISECOND);
}

// Gives false at the deadline.
static bool take_turn(struct host *host, nanos deadline)
{
	struct relay *relay = &host->relay;
	bool had_booted = relay->has_booted;
	int more = mux_turn(&relay->mux);
	if (more == -EPIPE)
		explain_loss(host,
			     relay->has_booted ? "ended early, so the run was ended too" : "did not boot");
	if (more == -EPROTO)
		give_up("--vm: the guest broke the protocol, so the run was ended");
	require(more, "relay for the virtual machine");
	more |= had_booted != relay->has_booted || relay->is_gone;

	bool takes_notes = relay->has_booted && !mux_is_congested(&relay->mux);
	struct pollfd watched[] = {{takes_notes ? HELPER_CONTROL_FD : -1, POLLIN, 0},
				   {host->console.fd, POLLIN, 0},
				   {relay->mux.events, POLLIN, 0}};
	int ready = poll(watched, ARRAY_SIZE(watched), more ? 0 : milliseconds_until(deadline));
	if (watched[0].revents && relay_pass_note(relay) < 0)
		_exit(EXIT_REFUSED);
	if (watched[1].revents)
		console_read(&host->console);
	return ready < 0 || clock_now() < deadline;
}

static int conclude(const struct relay *relay)
{
	if (relay->ran_out_of_memory) {
		report_send(&(struct report){REPORT_LIMIT, .value = LIMIT_MEMORY});
		report_halt();
	}
	if (relay->has_last_note)
		return note_send_patiently(HELPER_CONTROL_FD, relay->last_note.kind, relay->last_note.value) <
		       0;
	if (WIFSIGNALED(relay->status))
		give_up("sr-sentry ended early (signal %d), so the run was ended too",
			WTERMSIG(relay->status));
	if (WEXITSTATUS(relay->status) != EXIT_REFUSED)
		give_up("sr-sentry ended early (status %d), so the run was ended too",
			WEXITSTATUS(relay->status));
	return EXIT_REFUSED;
}

int main(void)
{
	static struct host host;
	static struct helper_launch launch;
	struct relay *relay = &host.relay;
	note_descriptors(relay);
	crash_handler_install("sr-vm");
	helper_start(&launch);
	require(vm_plan_decode(&launch.part, &host.plan), "read the plan");
	relay->launch = launch.part;
	relay->terms = host.plan.terms;

	start_machine(&host);
	require(relay_start(relay), "start the relay");
	require(privileges_hide_memory(), "hide the relay's memory");
	require(sentry_enter_domain(), "confine the relay with Landlock");
	require(filter_install(&relay_filter), "confine the relay with seccomp");

	int seconds = host.plan.shape.is_emulated ? EMULATED_BOOT_SECONDS : KVM_BOOT_SECONDS;
	for (nanos deadline = deadline_after(seconds * SECOND); !relay->has_booted;)
		if (!take_turn(&host, deadline) && !relay->has_booted)
			explain_lateness(&host, seconds);
	while (!relay->is_gone)
		take_turn(&host, NEVER);
	mux_drain(&relay->mux, VM_DRAIN_PATIENCE, VM_DRAIN_TIME);
	_exit(conclude(relay));
}
