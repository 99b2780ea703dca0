#include "run/session/client.h"

#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/host.h"
#include "base/log.h"
#include "run/foreground/foreground.h"

#define DESCRIBE_SECONDS 2

struct exchange {
	int connection;
	bool has_answer;
	struct note answer; // NOTE_ENDED, NOTE_NOT_STARTED or NOTE_ABORTED
};

// Takes in one note. Gives the signal that has stopped the command, else 0; -1 at the end of the connection.
static int hear(struct exchange *exchange)
{
	struct note note;
	SCOPED_BUFFER struct buffer body = {0};
	if (note_await(exchange->connection, &note, &body, NOTE_SHORT_BODY, NULL) < 0)
		return -1;
	bool has_failed = exchange->answer.kind != NOTE_ENDED || exchange->answer.value != 0;
	if (note.kind == NOTE_TEXT || (note.kind == NOTE_DENIALS && has_failed && isatty(STDERR_FILENO)))
		host_result(write(STDERR_FILENO, body.data, body.length));
	if (note.kind == NOTE_TEXT || note.kind == NOTE_DENIALS || note.kind == NOTE_STOPPED)
		return note_tells_of_stop(note) ? note.value : 0;
	if (!exchange->has_answer)
		exchange->answer = note;
	exchange->has_answer = true;
	return 0;
}

static void await_answer(struct exchange *exchange)
{
	while (!exchange->has_answer && hear(exchange) >= 0)
		continue;
}

// The supervisor then says what it still has to say, and closes.
static void hang_up(struct exchange *exchange)
{
	shutdown(exchange->connection, SHUT_WR);
	while (hear(exchange) >= 0)
		continue;
}

static int status_of(const struct exchange *exchange, const char *command)
{
	struct note answer = exchange->answer;
	if (!exchange->has_answer) {
		log_error("the session has died");
		return EXIT_REFUSED;
	}
	if (answer.kind == NOTE_ENDED)
		return outcome_of_wait_status(answer.value).exit_code;
	if (answer.kind != NOTE_NOT_STARTED)
		return answer.kind == NOTE_ABORTED ? answer.value : EXIT_REFUSED;
	struct outcome outcome = outcome_of_exec_error(command, answer.value);
	log_error("%s", outcome.message.text);
	return outcome.exit_code;
}

// A session that has ended meanwhile has left its answer, so that is no failure here.
int session_send_command(int connection, const struct job *job,
			 const int descriptors[COMMAND_DESCRIPTOR_COUNT])
{
	SCOPED_BUFFER struct buffer encoded = {0};
	job_encode(job, &encoded);
	int error = note_send(connection, NOTE_COMMAND, 0);
	for (int i = 0; error == 0 && i < COMMAND_DESCRIPTOR_COUNT; i++)
		if (descriptors[i] >= 0)
			error = note_send_descriptor(connection, NOTE_DESCRIPTOR, i, descriptors[i]);
	if (error == 0)
		error = note_send_long(connection, NOTE_JOB, &encoded);
	if (error == 0 || error == -EPIPE || error == -ECONNRESET)
		return 0;
	log_error("cannot send the command to the session: %s", strerror(-error));
	return error;
}

static int poll_command(void *context)
{
	struct exchange *exchange = context;
	int stop_signal = hear(exchange);
	return exchange->has_answer ? -1 : stop_signal;
}

static void send_note(void *context, enum note_kind kind, int value)
{
	note_send(((struct exchange *)context)->connection, kind, value);
}

static int stand_in(struct foreground *foreground, int connection, const int stdio[3], const struct job *job)
{
	struct exchange exchange = {.connection = connection};
	struct foreground_command command = {&exchange, connection, poll_command, send_note, NULL};
	if (session_send_command(connection, job,
				 (int[]){stdio[0], stdio[1], stdio[2], foreground->terminal_channel}) < 0)
		return EXIT_REFUSED;
	if (!foreground_follow(foreground, &command))
		return EXIT_KILLED;
	hang_up(&exchange);
	return status_of(&exchange, job->command.items[0]);
}

int session_execute(int connection, const struct inheritance *inheritance, struct job *job)
{
	supervisor_record_state(&job->options);
	job->options.can_suspend = true;
	struct failure failure;
	struct foreground foreground;
	int status = EXIT_REFUSED;
	if (foreground_open(&foreground, inheritance->parent, &failure) < 0)
		log_error("%s", failure.text);
	else
		status = stand_in(&foreground, connection, inheritance->stdio, job);
	foreground_close(&foreground);
	return status;
}

int session_await_start(int connection)
{
	struct exchange exchange = {.connection = connection};
	if (session_send_command(connection, &(struct job){0}, (int[]){-1, -1, -1, -1}) < 0)
		return EXIT_REFUSED;
	await_answer(&exchange);
	hang_up(&exchange);
	return status_of(&exchange, "");
}

int session_stop(int connection)
{
	struct exchange exchange = {.connection = connection};
	note_send(connection, NOTE_STOP, 0);
	while (hear(&exchange) >= 0)
		continue;
	return exchange.has_answer && exchange.answer.value == EXIT_REFUSED ? EXIT_REFUSED : 0;
}

int session_describe(int connection, struct session_description *out)
{
	struct timeval patience = {.tv_sec = DESCRIBE_SECONDS};
	setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	struct note note = {.kind = NOTE_TEXT};
	SCOPED_BUFFER struct buffer body = {0};
	int error = note_send(connection, NOTE_DESCRIBE, 0);
	while (error == 0 && note.kind == NOTE_TEXT)
		error = note_await(connection, &note, &body, NOTE_SHORT_BODY, NULL);
	if (error == 0 && (note.kind != NOTE_DESCRIPTION || body.length != sizeof(*out)))
		error = -EPROTO;
	if (error == 0)
		memcpy(out, body.data, sizeof(*out));
	return error;
}
