#include "tests/guest/stream_checks.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

void write_text(int fd, const char *text)
{
	assert_int_equal(write(fd, text, strlen(text)), strlen(text));
}

void expect_read(int fd, const char *text)
{
	char got[256] = "";
	assert_true(read(fd, got, sizeof(got) - 1) >= 0);
	assert_string_equal(got, text);
}

void expect_stream(int fd, const char *text)
{
	char got[256] = "";
	for (size_t length = 0; length < strlen(text); length++) {
		assert_int_equal(read(fd, got + length, 1), 1);
		if (got[length] != text[length])
			break;
	}
	assert_string_equal(got, text);
}

int readiness_of(int fd)
{
	struct pollfd request = {.fd = fd, .events = POLLIN | POLLOUT | POLLPRI};
	assert_true(poll(&request, 1, 0) >= 0);
	return request.revents;
}

const char *file_text(const char *format, ...)
{
	static char text[65536];
	char path[256];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);

	int fd = open(path, O_RDONLY);
	assert_true(fd >= 0);
	size_t length = 0;
	for (ssize_t got; (got = read(fd, text + length, sizeof(text) - 1 - length)) > 0;)
		length += got;
	text[length] = '\0';
	close(fd);
	return text;
}
