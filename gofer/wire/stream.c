#include "gofer/wire/stream.h"

#include <errno.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/host.h"

// A virtual machine's port is left once for each write, and for each part of a writev.
#define FIRST_WRITE_SIZE (8 * KIB)
#define PORT_PAGE (4 * KIB)

int wire_stream_send(int fd, uint64_t tag, int32_t code, const struct buffer *body)
{
	if (body->failed)
		return -ENOMEM;
	if (body->length > WIRE_MAX_BODY)
		return -EMSGSIZE;
	struct stream_header header = {{(uint32_t)body->length, code}, tag};
	char first[FIRST_WRITE_SIZE];
	size_t joined = min_size(body->length, sizeof first - sizeof header);
	memcpy(mempcpy(first, &header, sizeof header), buffer_text(body), joined);
	int error = host_write_all(fd, first, sizeof header + joined);
	return error ? error : host_write_all(fd, buffer_text(body) + joined, body->length - joined);
}

// Such a port gives at most a page for each part of a readv.
static int read_pages(int fd, char *data, size_t size)
{
	while (size) {
		struct iovec parts[WIRE_MAX_BODY / PORT_PAGE];
		size_t count = 0;
		for (size_t at = 0; at < size && count < ARRAY_SIZE(parts); at += PORT_PAGE)
			parts[count++] = (struct iovec){data + at, min_size(size - at, PORT_PAGE)};
		long got = host_result(readv(fd, parts, (int)count));
		if (got <= 0 && got != -EINTR)
			return got ? (int)got : -EPIPE;
		data += max_i64(got, 0);
		size -= (size_t)max_i64(got, 0);
	}
	return 0;
}

int wire_stream_read(struct stream_reader *reader, void *data, size_t size)
{
	while (size) {
		size_t step = min_size(size, reader->end - reader->start);
		data = mempcpy(data, reader->ahead + reader->start, step);
		reader->start += step;
		size -= step;
		if (size >= sizeof reader->ahead)
			return reader->may_be_port ? read_pages(reader->fd, data, size)
						   : host_read_all(reader->fd, data, size);
		if (!size)
			break;
		long got = host_result(read(reader->fd, reader->ahead, sizeof reader->ahead));
		if (got <= 0 && got != -EINTR)
			return got ? (int)got : -EPIPE;
		reader->start = 0;
		reader->end = (size_t)max_i64(got, 0);
	}
	return 0;
}

int wire_stream_read_header(struct stream_reader *reader, struct stream_header *out)
{
	int error = wire_stream_read(reader, out, sizeof *out);
	return error || out->frame.length <= WIRE_MAX_BODY ? error : -EPROTO;
}
