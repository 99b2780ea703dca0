#include "run/limits/kernel_text.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/host.h"

bool kernel_text_read(int folder, const char *path, struct kernel_text *out)
{
	SCOPED_FD int fd = openat(folder, path, O_RDONLY | O_CLOEXEC);
	ssize_t got = fd < 0 ? -1 : read(fd, out->text, sizeof out->text - 1);
	out->text[max_i64(got, 0)] = '\0';
	return got >= 0;
}

int kernel_text_write(int folder, const char *path, const char *format, ...)
{
	char text[sizeof(struct kernel_text)];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(text, sizeof text, format, arguments);
	va_end(arguments);
	SCOPED_FD int fd = (int)host_result(openat(folder, path, O_WRONLY | O_TRUNC | O_CLOEXEC));
	return fd < 0 ? fd : host_write_all(fd, text, strlen(text));
}

uint64_t kernel_text_number(const struct kernel_text *text, const char *label)
{
	for (const char *at = text->text; (at = strstr(at, label)); at++)
		if (at == text->text || at[-1] == '\n')
			return strtoull(at + strlen(label), NULL, 10);
	return 0;
}

struct process_path process_path(pid_t pid, const char *name)
{
	struct process_path path;
	snprintf(path.text, sizeof path.text, "/proc/%d/%s", pid, name);
	return path;
}
