#include "policy/text_file.h"

#include <fcntl.h>
#include <iconv.h>
#include <string.h>
#include <unistd.h>

#include "base/escape.h"
#include "base/host.h"
#include "base/text.h"

static int convert_utf16(struct buffer *text, struct failure *failure)
{
	SCOPED_BUFFER struct buffer converted = {0};
	size_t input_left = text->length;
	size_t output_left = 2 * text->length;
	char *input = text->data;
	char *output = buffer_extend(&converted, output_left);
	if (!output)
		return out_of_memory(failure);
	iconv_t converter = iconv_open("UTF-8", "UTF-16");
	if ((intptr_t)converter == -1)
		return refuse(failure, "this host cannot read UTF-16; save the file as UTF-8");
	size_t result = iconv(converter, &input, &input_left, &output, &output_left);
	iconv_close(converter);
	if (result == (size_t)-1)
		return refuse(failure, "broken UTF-16; save the file as UTF-8");
	buffer_reset(text);
	buffer_add(text, converted.data, converted.length - output_left);
	return text->failed ? out_of_memory(failure) : 0;
}

bool text_has_utf16_mark(const struct buffer *text)
{
	return text_starts_with(buffer_text(text), "\xff\xfe") ||
	       text_starts_with(buffer_text(text), "\xfe\xff");
}

int text_normalize(struct buffer *text, struct failure *failure)
{
	static const char utf8_mark[] = "\xef\xbb\xbf";
	if (text_has_utf16_mark(text)) {
		int error = convert_utf16(text, failure);
		if (error < 0)
			return error;
	}
	size_t kept = 0;
	for (size_t i = text_starts_with(buffer_text(text), utf8_mark) ? strlen(utf8_mark) : 0;
	     i < text->length; i++) {
		if (text->data[i] == '\0')
			return refuse(failure, "holds a NUL byte, so it is not text; save it as UTF-8");
		if (text->data[i] != '\r')
			text->data[kept++] = text->data[i];
		else if (text->data[i + 1] != '\n')
			text->data[kept++] = '\n';
	}
	buffer_truncate(text, kept);
	return 0;
}

static int read_bounded(const char *path, size_t limit, struct buffer *out, struct failure *failure)
{
	// Stdin cannot be opened again if it is a socket, or another user's pipe.
	SCOPED_FD int fd = (int)host_result(strcmp(path, "/dev/stdin") == 0
						    ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
						    : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY));
	if (fd < 0)
		return refuse(failure, "%s", strerror(-fd));
	for (;;) {
		char chunk[16 * KIB];
		long got = host_result(read(fd, chunk, sizeof(chunk)));
		if (got == -EINTR)
			continue;
		if (got < 0)
			return refuse(failure, "%s", strerror((int)-got));
		if (got == 0)
			return 0;
		buffer_add(out, chunk, (size_t)got);
		if (out->failed)
			return out_of_memory(failure);
		if (out->length > limit)
			return refuse(failure, "larger than the limit of %zu MiB", limit / MIB);
	}
}

int text_file_read(const char *path, struct buffer *out, struct failure *failure)
{
	return text_file_read_up_to(path, TEXT_FILE_MAX, out, failure);
}

int text_file_read_up_to(const char *path, size_t limit, struct buffer *out, struct failure *failure)
{
	int error = read_bounded(path, limit, out, failure);
	if (error == 0)
		error = text_normalize(out, failure);
	if (error < 0)
		failure_prefix(failure, "%s", escaped(path).text);
	return error;
}
