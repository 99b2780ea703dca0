#include "run/control.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>

#include "base/alloc.h"
#include "base/host.h"
#include "base/passing.h"

static void add_bytes(struct buffer *out, const struct buffer *bytes)
{
	buffer_add_blob(out, buffer_text(bytes), bytes->length);
	out->failed |= bytes->failed;
}

static void take_bytes(struct cursor *cursor, struct buffer *out)
{
	struct cursor bytes = cursor_blob(cursor);
	if (bytes.left > 0)
		buffer_add(out, bytes.at, bytes.left);
}

void job_encode(const struct job *job, struct buffer *out)
{
	buffer_add(out, &job->options, sizeof(job->options));
	strings_encode(&job->command, out);
	strings_encode(&job->variables, out);
	strings_encode(&job->collect, out);
	buffer_add_string(out, job->folder ? job->folder : "");
	add_bytes(out, &job->files);
	buffer_add(out, &job->persona, sizeof(job->persona));
	add_bytes(out, &job->groups);
	add_bytes(out, &job->filter);
}

int job_decode(struct cursor *cursor, struct job *out)
{
	cursor_copy(cursor, &out->options, sizeof(out->options));
	int error = strings_decode(cursor, &out->command);
	if (error == 0)
		error = strings_decode(cursor, &out->variables);
	if (error == 0)
		error = strings_decode(cursor, &out->collect);
	const char *folder = cursor_string(cursor);
	take_bytes(cursor, &out->files);
	cursor_copy(cursor, &out->persona, sizeof(out->persona));
	take_bytes(cursor, &out->groups);
	take_bytes(cursor, &out->filter);
	if (error < 0 || cursor->failed)
		return error < 0 ? error : -EPROTO;
	out->folder = *folder ? mem_strdup(folder) : NULL;
	bool lacks_memory = out->files.failed || out->groups.failed || out->filter.failed;
	return lacks_memory || (*folder && !out->folder) ? -ENOMEM : 0;
}

void job_free(struct job *job)
{
	strings_free(&job->command);
	strings_free(&job->variables);
	strings_free(&job->collect);
	buffer_free(&job->files);
	buffer_free(&job->groups);
	buffer_free(&job->filter);
	mem_free(TAKE(job->folder));
}

bool note_tells_of_stop(struct note note)
{
	return note.kind == NOTE_STOPPED && (note.value == SIGSTOP || note.value == SIGTSTP ||
					     note.value == SIGTTIN || note.value == SIGTTOU);
}

static int receive(int fd, struct note_reader *reader, struct note *out, int *descriptor, int flags)
{
	while (reader->filled < sizeof(reader->note)) {
		char *rest = (char *)&reader->note + reader->filled;
		size_t size = sizeof(reader->note) - reader->filled;
		long got = descriptor ? read_with_descriptor(fd, rest, size, flags, descriptor)
				      : host_result(recv(fd, rest, size, flags));
		if (got == -EINTR)
			continue;
		if (got == -EAGAIN)
			return 0;
		if (got <= 0)
			return got == 0 ? -EPIPE : (int)got;
		reader->filled += (size_t)got;
	}
	*out = reader->note;
	reader->filled = 0;
	return 1;
}

int note_receive(int fd, struct note_reader *reader, struct note *out, int *descriptor)
{
	return receive(fd, reader, out, descriptor, MSG_DONTWAIT);
}

int note_await(int fd, struct note *out, struct buffer *body, size_t body_limit, int *descriptor)
{
	int got = receive(fd, &(struct note_reader){0}, out, descriptor, 0);
	if (got <= 0)
		return got < 0 ? got : -ETIMEDOUT;
	if (out->kind != NOTE_JOB && out->kind != NOTE_TEXT && out->kind != NOTE_DESCRIPTION &&
	    out->kind != NOTE_DENIALS)
		return 0;
	size_t size = (uint32_t)out->value;
	if (size > body_limit)
		return -EMSGSIZE;
	buffer_reset(body);
	void *bytes = buffer_extend(body, size);
	return bytes ? host_read_all(fd, bytes, size) : -ENOMEM;
}

static int send_at_once(int fd, struct note note, struct iovec body, int descriptor)
{
	struct iovec parts[] = {{&note, sizeof(note)}, body};
	struct msghdr message = {.msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts)};
	union descriptor_message control;
	if (descriptor >= 0)
		attach_descriptor(&message, &control, descriptor);
	long sent = host_result(sendmsg(fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL));
	return sent < 0 ? (int)sent : 0;
}

int note_send(int fd, enum note_kind kind, int value)
{
	return note_send_descriptor(fd, kind, value, -1);
}

int note_send_descriptor(int fd, enum note_kind kind, int value, int descriptor)
{
	return send_at_once(fd, (struct note){kind, value}, (struct iovec){0}, descriptor);
}

int note_send_short(int fd, enum note_kind kind, const void *body, size_t size)
{
	size = min_size(size, NOTE_SHORT_BODY);
	return send_at_once(fd, (struct note){kind, (int32_t)size}, (struct iovec){(void *)body, size}, -1);
}

int note_send_patiently(int fd, enum note_kind kind, int value)
{
	return socket_send_all(fd, &(struct note){kind, value}, sizeof(struct note));
}

int note_send_long(int fd, enum note_kind kind, const struct buffer *body)
{
	if (body->failed || body->length > INT32_MAX)
		return body->failed ? -ENOMEM : -EMSGSIZE;
	int error = note_send_patiently(fd, kind, (int)body->length);
	return error < 0 ? error : socket_send_all(fd, body->data, body->length);
}
