#include "run/batch/lines.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/host.h"
#include "policy/text_file.h"

#define CHUNK (64 * KIB)

static void drop_front(struct buffer *buffer, size_t size)
{
	if (size == 0)
		return;
	memmove(buffer->data, buffer->data + size, buffer->length - size);
	buffer_truncate(buffer, buffer->length - size);
}

static int decode(struct line_reader *reader)
{
	struct buffer *raw = &reader->raw;
	if (!reader->knows_encoding && raw->length < 2 && !reader->at_end)
		return 0;
	if (!reader->knows_encoding && text_has_utf16_mark(raw)) {
		iconv_t converter = iconv_open("UTF-8", "UTF-16");
		if ((intptr_t)converter == -1)
			return -EILSEQ;
		reader->converter = converter;
	}
	reader->knows_encoding = true;

	size_t input_left = raw->length;
	size_t output_left = reader->converter ? 2 * input_left : input_left;
	char *input = raw->data;
	char *output = buffer_extend(&reader->text, output_left);
	if (!output)
		return -ENOMEM;
	if (!reader->converter) {
		memcpy(output, input, input_left);
		input_left = output_left = 0;
	} else if (host_result((long)iconv(reader->converter, &input, &input_left, &output, &output_left)) ==
		   -EILSEQ) {
		return -EILSEQ;
	}
	buffer_truncate(&reader->text, reader->text.length - output_left);
	drop_front(raw, raw->length - input_left);
	return 0;
}

int line_reader_fill(struct line_reader *reader)
{
	reader->is_skipping |= !reader->is_unbounded && reader->scanned - reader->start > LINE_MAX_BYTES;
	size_t done = reader->is_skipping ? reader->scanned : reader->start;
	drop_front(&reader->text, done);
	reader->scanned -= done;
	reader->start = 0;

	char *room = buffer_extend(&reader->raw, CHUNK);
	if (!room)
		return -ENOMEM;
	long got = host_result(read(reader->fd, room, CHUNK));
	buffer_truncate(&reader->raw, reader->raw.length - CHUNK + (size_t)max_i64(got, 0));
	if (got < 0)
		return got == -EINTR || got == -EAGAIN ? 0 : (int)got;
	reader->at_end = got == 0;
	return decode(reader);
}

// A mark can start any line of files that were joined.
static void trim(struct line *line)
{
	static const char mark[] = "\xef\xbb\xbf";
	if (line->length >= strlen(mark) && memcmp(line->text, mark, strlen(mark)) == 0) {
		line->text += strlen(mark);
		line->length -= strlen(mark);
	}
	while (line->length && (line->text[0] == ' ' || line->text[0] == '\t')) {
		line->text++;
		line->length--;
	}
}

bool line_reader_take(struct line_reader *reader, struct line *out)
{
	const char *text = buffer_text(&reader->text);
	size_t length = reader->text.length;
	for (;;) {
		size_t end = reader->scanned;
		while (end < length && text[end] != '\n' && text[end] != '\r')
			end++;
		reader->scanned = end;
		bool is_last = reader->at_end && (end > reader->start || reader->is_skipping);
		if (end == length && !is_last)
			return false;
		reader->lines += !(reader->after_cr && end == reader->start && text[end] == '\n');
		reader->after_cr = text[end] == '\r';
		*out = (struct line){text + reader->start, end - reader->start, reader->lines,
				     reader->is_skipping};
		reader->start = reader->scanned = min_size(end + 1, length);
		reader->is_skipping = false;
		trim(out);
		if (out->length > 0 || out->is_too_long)
			return true;
	}
}

int line_reader_next(struct line_reader *reader, struct line *out)
{
	while (!line_reader_take(reader, out)) {
		if (reader->at_end)
			return 0;
		int error = line_reader_fill(reader);
		if (error < 0)
			return error;
	}
	return 1;
}

void line_reader_free(struct line_reader *reader)
{
	if (reader->converter)
		iconv_close(reader->converter);
	buffer_free(&reader->raw);
	buffer_free(&reader->text);
}

int64_t lines_count(int fd)
{
	struct stat status;
	off_t offset = lseek(fd, 0, SEEK_CUR);
	if (offset < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
		return -ESPIPE;
	SCOPED_LINE_READER struct line_reader reader = {.fd = fd};
	struct line line;
	int64_t count = 0;
	int got;
	while ((got = line_reader_next(&reader, &line)) > 0)
		count++;
	lseek(fd, offset, SEEK_SET);
	return got < 0 ? got : count;
}
