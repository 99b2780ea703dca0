#include "run/supervisor/sandbox.h"

#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "base/host.h"
#include "run/helper/child.h"
#include "run/limits/watchdog.h"
#include "run/record/record.h"
#include "run/vm/plan.h"

// How long the net gofer may take to deliver what the workload had already sent when it ended.
#define NET_DRAIN_MILLISECONDS 1000

struct sandbox {
	struct child helpers[HELPER_COUNT];
	int events; // an epoll descriptor
	struct note_reader notes;
	enum sandbox_state state;
	bool is_booting;
	char *helper_folder;
	bool ended_first[HELPER_COUNT]; // before we killed any
};

struct descriptor_set {
	int numbers[HELPER_FD_COUNT];
};

static struct descriptor_set descriptors_with_peer(int peer)
{
	struct descriptor_set set;
	for (int i = 0; i < HELPER_FD_COUNT; i++)
		set.numbers[i] = i == HELPER_PEER_FD ? peer : -1;
	return set;
}

static void encode_part(const struct launch *launch, enum helper helper, struct buffer *out)
{
	if (helper == FILE_GOFER) {
		file_policy_encode(&launch->policy->files, out);
	} else if (helper == NET_GOFER) {
		network_policy_encode(&launch->policy->network, out);
	} else {
		if (launch->vm)
			vm_plan_encode(launch->vm, launch->record->wishes, out);
		job_encode(launch->job, out);
		workload_policy_encode(&launch->policy->workload, out);
	}
}

static int watch(struct sandbox *sandbox, int fd)
{
	return (int)host_result(
		epoll_ctl(sandbox->events, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN}));
}

static int refuse_helper(const struct sandbox *sandbox, enum helper helper, int error,
			 struct failure *failure)
{
	failure_set(failure, "cannot start %s/%s: %s%s", escaped(sandbox->helper_folder).text,
		    sandbox->helpers[helper].name, strerror(-error),
		    error == -ENOENT ? "; keep the libexec folder beside sentryrun" : "");
	return error;
}

static int start_helper(struct sandbox *sandbox, const struct launch *launch, enum helper helper,
			struct descriptor_set descriptors, struct failure *failure)
{
	struct child *child = &sandbox->helpers[helper];
	SCOPED_FD int reports = record_connect(launch->record, helper);
	descriptors.numbers[HELPER_REPORT_FD] = reports;
	enum spawn_place place = helper == NET_GOFER ? SPAWN_IN_OWN_SESSION : SPAWN_IN_THIS_SESSION;
	int error = reports < 0 ? reports
				: child_start(child, sandbox->helper_folder, descriptors.numbers, place);
	if (error == 0)
		error = watchdog_admit(launch->watchdog, child->pid);
	if (error == 0)
		error = watch(sandbox, child->pidfd);
	return error < 0 ? refuse_helper(sandbox, helper, error, failure) : 0;
}

static int launch_helper(struct sandbox *sandbox, const struct launch *launch, enum helper helper,
			 struct failure *failure)
{
	SCOPED_BUFFER struct buffer part = {0};
	encode_part(launch, helper, &part);
	int error = helper_send_launch(sandbox->helpers[helper].control,
				       launch->vm ? 0 : sandbox->helpers[SENTRY].pid, launch->quiet,
				       launch->files_by_stream, &part);
	return error < 0 ? refuse_helper(sandbox, helper, error, failure) : 0;
}

struct channel {
	int ends[2];
};

static void channel_close(struct channel *channel)
{
	host_close(&channel->ends[0]);
	host_close(&channel->ends[1]);
}
#define SCOPED_CHANNEL __attribute__((cleanup(channel_close)))

static bool channel_open(struct channel *channel)
{
	return socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel->ends) == 0;
}

// The Sentry and the file gofer, which take turns on one CPU.
struct pair {
	struct sandbox *sandbox;
	const struct launch *launch;
	struct descriptor_set sentry, file_gofer;
	struct failure *failure;
	bool was_tried;
};

static int start_pair(void *context)
{
	struct pair *pair = context;
	pair->was_tried = true;
	int error = start_helper(pair->sandbox, pair->launch, SENTRY, pair->sentry, pair->failure);
	return error < 0 ? error
			 : start_helper(pair->sandbox, pair->launch, FILE_GOFER, pair->file_gofer,
					pair->failure);
}

// No helper is waited for: each loads while the next is being started. None is launched before the last has
// been executed. Until then that one holds the others' lifelines too, and one whose two ends are closed by
// two processes at once does not fire.
static int start_helpers(struct sandbox *sandbox, const struct launch *launch, struct failure *failure)
{
	bool has_network = policy_has_network(launch->policy);
	SCOPED_CHANNEL struct channel files = {{-1, -1}};
	SCOPED_CHANNEL struct channel network = {{-1, -1}};
	sandbox->events = epoll_create1(EPOLL_CLOEXEC);
	sandbox->helper_folder = child_find_folder();
	if (!sandbox->helper_folder)
		return refuse(failure, "cannot find my own program; is /proc mounted?");
	if (sandbox->events < 0 || !channel_open(&files) || (has_network && !channel_open(&network)))
		return refuse(failure, "cannot start the sandbox: %s", strerror(-host_error()));

	struct descriptor_set sentry = descriptors_with_peer(files.ends[0]);
	sentry.numbers[HELPER_NET_FD] = network.ends[0];
	sentry.numbers[HELPER_TERMINAL_FD] = launch->lent.terminal_channel;
	sentry.numbers[HELPER_COLLECTION_FD] = launch->lent.collection;
	memcpy(&sentry.numbers[HELPER_STDIO_FD], launch->lent.stdio, sizeof(launch->lent.stdio));
	struct descriptor_set file_gofer = descriptors_with_peer(files.ends[1]);
	file_gofer.numbers[HELPER_TETHER_FD] = launch->tether;
	struct pair pair = {sandbox, launch, sentry, file_gofer, failure, false};
	int error = spawn_together(start_pair, &pair);
	if (error < 0 && !pair.was_tried)
		failure_set(failure, "cannot start the sandbox: %s", strerror(-error));
	if (error == 0 && has_network)
		error = start_helper(sandbox, launch, NET_GOFER, descriptors_with_peer(network.ends[1]),
				     failure);
	for (enum helper helper = 0; error == 0 && helper < HELPER_COUNT; helper++)
		if (sandbox->helpers[helper].pid)
			error = launch_helper(sandbox, launch, helper, failure);
	if (error == 0 && watch(sandbox, sandbox->helpers[SENTRY].control) < 0)
		error = out_of_memory(failure);
	// The Sentry goes before its channels close, or it would complain of the gofer that it lacks.
	if (error < 0)
		child_finish(&sandbox->helpers[SENTRY]);
	return error;
}

int sandbox_start(const struct launch *launch, struct sandbox **out, struct failure *failure)
{
	struct sandbox *sandbox = mem_alloc(sizeof(*sandbox));
	if (!sandbox)
		return out_of_memory(failure);
	sandbox->helpers[SENTRY] = child_named(launch->vm ? "sr-vm" : "sr-sentry");
	sandbox->is_booting = launch->vm;
	sandbox->helpers[FILE_GOFER] = child_named("sr-gofer");
	sandbox->helpers[NET_GOFER] = child_named("sr-net");
	int error = start_helpers(sandbox, launch, failure);
	if (error < 0)
		sandbox_finish(sandbox, failure);
	else
		*out = sandbox;
	return error;
}

int sandbox_descriptor(const struct sandbox *sandbox)
{
	return sandbox->events;
}

static struct sandbox_event event_of_note(struct note note)
{
	if (note.kind == NOTE_ENDED && (WIFEXITED(note.value) || WIFSIGNALED(note.value)))
		return (struct sandbox_event){SANDBOX_ENDED, note.value};
	if (note.kind == NOTE_CREATED)
		return (struct sandbox_event){SANDBOX_CREATED, 0};
	if (note_tells_of_stop(note))
		return (struct sandbox_event){SANDBOX_STOPPED, note.value};
	if (note.kind == NOTE_NOT_STARTED && note.value > 0)
		return (struct sandbox_event){SANDBOX_NOT_STARTED, note.value};
	return (struct sandbox_event){SANDBOX_BROKEN, 0};
}

struct sandbox_event sandbox_poll(struct sandbox *sandbox)
{
	// Deaths are noted before the note is read: the Sentry's last note comes before the deaths that it
	// causes.
	bool any_ended = false;
	for (size_t i = 0; i < HELPER_COUNT; i++) {
		sandbox->ended_first[i] = child_has_ended(&sandbox->helpers[i], 0);
		any_ended |= sandbox->ended_first[i];
	}
	struct note note;
	int got = note_receive(sandbox->helpers[SENTRY].control, &sandbox->notes, &note, NULL);
	struct sandbox_event event = {got < 0 || any_ended ? SANDBOX_BROKEN : SANDBOX_RUNNING, 0};
	if (got > 0 && sandbox->is_booting && note.kind == NOTE_BOOTED)
		event.state = SANDBOX_BOOTED;
	else if (got > 0)
		event = event_of_note(note);
	sandbox->is_booting &= got <= 0;
	sandbox->state = event.state;
	return event;
}

void sandbox_send(struct sandbox *sandbox, enum note_kind kind, int value)
{
	note_send(sandbox->helpers[SENTRY].control, kind, value);
}

int sandbox_pass_connection(struct sandbox *sandbox, int connection)
{
	return note_send_descriptor(sandbox->helpers[SENTRY].control, NOTE_COMMAND, 0, connection);
}

void sandbox_freeze(struct sandbox *sandbox, bool frozen)
{
	child_signal_group(&sandbox->helpers[SENTRY], frozen ? SIGSTOP : SIGCONT);
}

// A gofer ends quietly once the Sentry is gone, so only one that failed is to blame.
static void explain_breakage(const struct sandbox *sandbox, struct failure *failure)
{
	const struct child *culprit = &sandbox->helpers[SENTRY];
	for (size_t i = FILE_GOFER; i < HELPER_COUNT; i++)
		if (sandbox->ended_first[i] && sandbox->helpers[i].status != 0)
			culprit = &sandbox->helpers[i];
	if (WIFSIGNALED(culprit->status))
		failure_set(failure, "%s ended early (%s), so the run was ended too", culprit->name,
			    strsignal(WTERMSIG(culprit->status)));
	else if (WEXITSTATUS(culprit->status) != EXIT_REFUSED)
		failure_set(failure, "%s ended early (status %d), so the run was ended too", culprit->name,
			    WEXITSTATUS(culprit->status));
	else
		failure->text[0] = '\0';
}

// Its death fails the workload's calls, and the command's last note can come before that death is seen.
static void overrule_if_failed(struct sandbox *sandbox, enum helper gofer)
{
	int status = sandbox->helpers[gofer].status;
	bool has_last_note = sandbox->state == SANDBOX_ENDED || sandbox->state == SANDBOX_NOT_STARTED;
	bool may_be_our_kill =
		WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL && !sandbox->ended_first[gofer];
	if (!has_last_note || status == 0 || may_be_our_kill)
		return;
	sandbox->ended_first[gofer] = true;
	sandbox->state = SANDBOX_BROKEN;
}

bool sandbox_finish(struct sandbox *sandbox, struct failure *failure)
{
	child_kill_group(&sandbox->helpers[SENTRY]);
	child_kill_group(&sandbox->helpers[FILE_GOFER]);
	child_finish(&sandbox->helpers[SENTRY]);
	if (sandbox->state == SANDBOX_ENDED)
		sandbox->ended_first[NET_GOFER] =
			child_has_ended(&sandbox->helpers[NET_GOFER], NET_DRAIN_MILLISECONDS);
	child_finish(&sandbox->helpers[NET_GOFER]);
	child_finish(&sandbox->helpers[FILE_GOFER]);
	overrule_if_failed(sandbox, FILE_GOFER);
	overrule_if_failed(sandbox, NET_GOFER);
	bool is_broken = sandbox->state == SANDBOX_BROKEN;
	if (is_broken)
		explain_breakage(sandbox, failure);
	host_close(&sandbox->events);
	mem_free(sandbox->helper_folder);
	mem_free(sandbox);
	return is_broken;
}
