#include "run/control.h"

#include <errno.h>
#include <sys/socket.h>

#include "base/host.h"

void job_encode(const struct job *job, struct buffer *out)
{
	buffer_add(out, &job->options, sizeof(job->options));
	strings_encode(&job->command, out);
}

int job_decode(struct cursor *cursor, struct job *out)
{
	cursor_copy(cursor, &out->options, sizeof(out->options));
	int error = strings_decode(cursor, &out->command);
	return error == 0 && out->command.count == 0 ? -EPROTO : error;
}

void job_free(struct job *job)
{
	strings_free(&job->command);
}

int note_receive(int fd, struct note_reader *reader, struct note *out)
{
	while (reader->filled < sizeof(reader->note)) {
		struct iovec rest = {(char *)&reader->note + reader->filled,
				     sizeof(reader->note) - reader->filled};
		struct msghdr message = {.msg_iov = &rest, .msg_iovlen = 1};
		long got = host_result(recvmsg(fd, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC));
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

int note_send(int fd, enum note_kind kind, int value)
{
	struct note note = {kind, value};
	struct msghdr message = {.msg_iov = &(struct iovec){&note, sizeof(note)}, .msg_iovlen = 1};
	long sent = host_result(sendmsg(fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL));
	return sent < 0 ? (int)sent : 0;
}
