#include "base/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/exit_status.h"

#define PREFIX "sentryrun: "

static bool notices_dropped;
static void (*error_listener)(const char *text);

void log_copy_errors_to(void (*listener)(const char *text))
{
	error_listener = listener;
}

void log_set_quiet(bool quiet)
{
	notices_dropped = quiet;
}

PRINTF_LIKE(3, 0)
static void write_line(const char *kind, bool is_error, const char *format, va_list arguments)
{
	char line[2048];
	size_t length = (size_t)snprintf(line, sizeof line, PREFIX "%s", kind);
	int added = vsnprintf(line + length, sizeof line - length, format, arguments);
	length = min_size(length + (size_t)max_i64(added, 0), sizeof line - 1);
	if (is_error && error_listener)
		error_listener(line + strlen(PREFIX));
	line[length++] = '\n';
	while (write(STDERR_FILENO, line, length) < 0 && errno == EINTR)
		continue;
}

void log_notice(const char *format, ...)
{
	if (notices_dropped)
		return;
	va_list arguments;
	va_start(arguments, format);
	write_line("", false, format, arguments);
	va_end(arguments);
}

void log_error(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	write_line("", true, format, arguments);
	va_end(arguments);
}

void give_up(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	write_line("", true, format, arguments);
	va_end(arguments);
	_exit(EXIT_REFUSED);
}

void panic(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	write_line("internal error: ", true, format, arguments);
	va_end(arguments);
	__builtin_trap();
}
