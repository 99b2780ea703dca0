#include "run/session/daemon.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/host.h"
#include "base/list.h"
#include "base/log.h"
#include "run/helper/janitor.h"
#include "run/session/registry.h"
#include "run/supervisor/process.h"

// All that a pipe holds. A Sentry that writes without end must not keep us from its deadlines.
#define MESSAGE_BYTES_PER_TURN (64 * KIB)

struct client {
	struct list_node link;
	int connection;
	struct note_reader opening;
	uint64_t denials_before; // its command
	enum {
		CLIENT_NEW,
		CLIENT_RUNS_COMMAND, // from here on the Sentry alone reads its connection
		CLIENT_AWAITS_END,
	} state;
};

struct daemon {
	struct run *run;
	struct session_place place;
	int listener;
	int events;   // an epoll descriptor; each item points at a client, or at the descriptor in here
	int messages; // the other end of our stderr, and the helpers'
	int signals;
	struct janitor janitor; // of the socket
	struct list clients;
	struct session_description description;
	bool is_full; // out of descriptors, so the listener is not watched
};

static int watch(struct daemon *daemon, int operation, int fd, uint32_t events, void *item)
{
	return (int)host_result(
		epoll_ctl(daemon->events, operation, fd, &(struct epoll_event){events, {item}}));
}

static void set_full(struct daemon *daemon, bool is_full)
{
	int *listener = &daemon->listener;
	if (daemon->is_full != is_full)
		watch(daemon, EPOLL_CTL_MOD, *listener, is_full ? 0 : EPOLLIN, listener);
	daemon->is_full = is_full;
}

static void admit(struct daemon *daemon, int connection)
{
	struct client *client = mem_alloc(sizeof(*client));
	if (!client || watch(daemon, EPOLL_CTL_ADD, connection, EPOLLIN, client) < 0) {
		mem_free(client);
		close(connection);
		return;
	}
	client->connection = connection;
	list_append(&daemon->clients, &client->link);
}

// The Sentry may hold a copy of the connection, so a close alone would end neither it nor the watch on it.
static void dismiss(struct daemon *daemon, struct client *client)
{
	daemon->description.running -= client->state == CLIENT_RUNS_COMMAND;
	watch(daemon, EPOLL_CTL_DEL, client->connection, 0, NULL);
	shutdown(client->connection, SHUT_RDWR);
	host_close(&client->connection);
	list_remove(&client->link);
	mem_free(client);
	set_full(daemon, false);
}

static void accept_client(struct daemon *daemon)
{
	SCOPED_FD int connection = (int)host_result(accept4(daemon->listener, NULL, NULL, SOCK_CLOEXEC));
	if (connection >= 0 && session_peer_is_owner(connection))
		admit(daemon, take_fd(&connection));
	else if ((connection == -EMFILE || connection == -ENFILE) && !list_is_empty(&daemon->clients))
		set_full(daemon, true);
}

// What nobody is there to hear is dropped. `copy` may be NULL.
static void relay_messages(struct daemon *daemon, struct buffer *copy)
{
	char text[NOTE_SHORT_BODY];
	for (size_t total = 0; total < MESSAGE_BYTES_PER_TURN;) {
		ssize_t length = read(daemon->messages, text, sizeof(text));
		if (length <= 0)
			return;
		total += (size_t)length;
		if (copy)
			buffer_add(copy, text, (size_t)length);
		list_for_each(client, &daemon->clients, struct client, link)
			note_send_short(client->connection, NOTE_TEXT, text, (size_t)length);
	}
}

static void stop(struct daemon *daemon)
{
	run_end(daemon->run, outcome_of_wait_status(0));
}

// False if the client is done with.
static bool obey(struct daemon *daemon, struct client *client, enum note_kind kind)
{
	static const char busy[] = "sentryrun: the session has too many commands waiting to start\n";
	int connection = client->connection;
	if (kind == NOTE_STOP) {
		client->state = CLIENT_AWAITS_END;
		stop(daemon);
		return true;
	}
	if (kind == NOTE_DESCRIBE)
		note_send_short(connection, NOTE_DESCRIPTION, &daemon->description,
				sizeof(daemon->description));
	if (kind != NOTE_COMMAND)
		return false;
	if (watch(daemon, EPOLL_CTL_MOD, connection, EPOLLRDHUP, client) < 0)
		return false;
	int error = sandbox_pass_connection(daemon->run->sandbox, connection);
	if (error < 0 && error != -EPIPE) {
		note_send_short(connection, NOTE_TEXT, busy, strlen(busy));
		note_send(connection, NOTE_ABORTED, EXIT_REFUSED);
		return false;
	}
	// If the Sentry is gone, this client hears of it with the others.
	client->state = CLIENT_RUNS_COMMAND;
	client->denials_before = daemon->run->oversight.record.denials.added;
	daemon->description.running++;
	return true;
}

static void tell_denials(const struct daemon *daemon, const struct client *client)
{
	SCOPED_BUFFER struct buffer lines = {0};
	if (daemon->run->settings.denials == DENIALS_BY_COMMAND)
		record_describe_since(&daemon->run->oversight.record, client->denials_before, &lines);
	for (size_t sent = 0; sent < lines.length; sent += NOTE_SHORT_BODY)
		note_send_short(client->connection, NOTE_DENIALS, lines.data + sent,
				min_size(lines.length - sent, NOTE_SHORT_BODY));
}

static void serve_client(struct daemon *daemon, struct client *client)
{
	if (client->state == CLIENT_NEW) {
		struct note note;
		int got = note_receive(client->connection, &client->opening, &note, NULL);
		if (got == 0 || (got > 0 && obey(daemon, client, note.kind)))
			return;
	} else {
		// It has hung up, and waits for whatever its command has caused.
		run_poll(daemon->run);
		relay_messages(daemon, NULL);
		if (run_has_ended(daemon->run))
			return;
		tell_denials(daemon, client);
	}
	dismiss(daemon, client);
}

static void check_janitor(struct daemon *daemon)
{
	struct failure failure;
	if (janitor_is_lost(&daemon->janitor, &failure))
		run_end(daemon->run, outcome_of_failure("internal", &failure));
}

static void serve(struct daemon *daemon)
{
	while (!run_has_ended(daemon->run)) {
		struct epoll_event event;
		if (epoll_wait(daemon->events, &event, 1, -1) < 1)
			continue;
		if (event.data.ptr == &daemon->run->events)
			run_poll(daemon->run);
		else if (event.data.ptr == &daemon->listener)
			accept_client(daemon);
		else if (event.data.ptr == &daemon->messages)
			relay_messages(daemon, NULL);
		else if (event.data.ptr == &daemon->signals)
			stop(daemon);
		else if (event.data.ptr == &daemon->janitor.pidfd)
			check_janitor(daemon);
		else
			serve_client(daemon, event.data.ptr);
	}
}

// Stderr becomes a pipe that drops what does not fit, since this process is its reader too.
static int detach(struct daemon *daemon)
{
	sigset_t ending;
	sigemptyset(&ending);
	sigaddset(&ending, SIGTERM);
	sigaddset(&ending, SIGINT);
	sigaddset(&ending, SIGHUP);
	sigprocmask(SIG_BLOCK, &ending, NULL);
	daemon->signals = signalfd(-1, &ending, SFD_CLOEXEC);
	daemon->events = epoll_create1(EPOLL_CLOEXEC);
	int ends[2];
	if (daemon->signals < 0 || daemon->events < 0 || setsid() < 0 ||
	    pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
		return host_error();
	daemon->messages = ends[0];
	dup2(ends[1], STDERR_FILENO);
	close(ends[1]);
	supervisor_let_go(STDIN_FILENO);
	supervisor_let_go(STDOUT_FILENO);
	admit(daemon, take_fd(&daemon->place.starter));
	return 0;
}

static int start_watching(struct daemon *daemon)
{
	int *descriptors[] = {&daemon->run->events, &daemon->listener, &daemon->messages, &daemon->signals,
			      &daemon->janitor.pidfd};
	int error = (int)host_result(chdir("/"));
	for (size_t i = 0; error == 0 && i < ARRAY_SIZE(descriptors); i++)
		error = watch(daemon, EPOLL_CTL_ADD, *descriptors[i], EPOLLIN, descriptors[i]);
	return error;
}

static void fail_if(struct run *run, int error)
{
	if (error >= 0)
		return;
	struct failure failure;
	failure_set(&failure, "cannot start the session: %s", strerror(-error));
	run_end(run, outcome_of_failure("launch", &failure));
}

static void see_off_clients(struct daemon *daemon)
{
	const struct outcome *outcome = &daemon->run->outcome;
	bool was_stopped = outcome->status == OUTCOME_EXITED;
	relay_messages(daemon, NULL);
	list_for_each_safe(client, &daemon->clients, struct client, link) {
		static const char stopped[] = "sentryrun: the session was stopped\n";
		bool is_cut_short = was_stopped && client->state != CLIENT_AWAITS_END;
		if (is_cut_short)
			note_send_short(client->connection, NOTE_TEXT, stopped, strlen(stopped));
		note_send(client->connection, NOTE_ABORTED, is_cut_short ? EXIT_KILLED : outcome->exit_code);
		dismiss(daemon, client);
	}
}

static bool has_audience(struct daemon *daemon)
{
	list_for_each(client, &daemon->clients, struct client, link)
		if (client->state != CLIENT_NEW)
			return true;
	return false;
}

// Which limit ended it, and what is held, would otherwise reach nobody. One that was broken leaves nothing.
static void give_up_name(struct daemon *daemon)
{
	SCOPED_BUFFER struct buffer words = {0};
	struct session_place *place = &daemon->place;
	accept_client(daemon);
	relay_messages(daemon, &words);
	if (words.length && !has_audience(daemon) && daemon->run->outcome.status != OUTCOME_ERROR)
		session_leave_last_words(place->folder, place->name, &words);
	session_unlist(place->folder, place->name);
}

// The janitor comes first, so that the socket is never there without it.
static int take_name(struct daemon *daemon)
{
	struct chore chore = {.kind = CHORE_SESSION_SOCKET, .supervisor = getpid()};
	snprintf(chore.name, sizeof chore.name, "%s", daemon->place.name);
	int error = janitor_start(&daemon->janitor, &chore, daemon->place.folder);
	if (error < 0)
		return error;
	daemon->listener = session_listen(daemon->place.folder, daemon->place.name);
	if (daemon->listener < 0)
		janitor_dismiss(&daemon->janitor);
	return daemon->listener < 0 ? daemon->listener : 0;
}

int session_supervise(struct run *run, struct session_place place)
{
	struct daemon daemon = {run, place, -1, -1, -1, -1, .description = {getpid(), .started = time(NULL)}};
	struct failure failure;
	if (run->settings.denials == DENIALS_IF_FAILED && !run->settings.quiet && isatty(STDERR_FILENO))
		run->settings.denials = DENIALS_BY_COMMAND;
	int error = detach(&daemon);
	if (error == 0)
		error = take_name(&daemon);
	// The result and the audit log may be those of the session that has the name.
	if (error == -EADDRINUSE) {
		log_error("a session named %s is running already; stop it, or choose another name",
			  place.name);
		run->outcome = (struct outcome){OUTCOME_ERROR, .exit_code = EXIT_REFUSED};
		see_off_clients(&daemon);
		return EXIT_REFUSED;
	}
	fail_if(run, error);
	run_prepare(run);
	supervisor_close_inherited();
	if (supervisor_become(&run->job.options, &failure) < 0)
		run_end(run, outcome_of_failure("launch", &failure));
	run_launch(run, (struct lent_descriptors){{-1, -1, -1}, -1, -1});
	if (!run_has_ended(run))
		fail_if(run, start_watching(&daemon));
	serve(&daemon);

	run_finish(run);
	if (daemon.listener >= 0)
		give_up_name(&daemon);
	janitor_dismiss(&daemon.janitor);
	see_off_clients(&daemon);
	return run->outcome.exit_code;
}
