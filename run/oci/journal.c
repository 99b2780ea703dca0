#include "run/oci/journal.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "base/host.h"
#include "base/json.h"
#include "base/log.h"

static struct {
	int file;
	bool is_json, debugs;
} journal = {.file = -1};

int journal_open(const char *path, const char *format, bool debugs, struct failure *failure)
{
	journal.debugs = debugs;
	journal.is_json = format && strcmp(format, "json") == 0;
	if (format && !journal.is_json && strcmp(format, "text") != 0)
		return refuse(failure, "--log-format: \"%s\" is neither text nor json", escaped(format).text);
	if (!path || !*path || strcmp(path, "/dev/stderr") == 0)
		return 0;
	journal.file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOCTTY | O_CLOEXEC, 0644);
	if (journal.file < 0)
		return refuse(failure, "--log: cannot write to %s: %s", escaped(path).text, strerror(errno));
	return 0;
}

static void write_entry(int fd, const char *level, const char *text)
{
	SCOPED_BUFFER struct buffer line = {0};
	json_t *time = json_time_now(), *message = json_string(text);
	if (journal.is_json) {
		json_add_line(json_pack("{ss so sO}", "level", level, "msg",
					message ? TAKE(message) : json_escaped(text), "time", time),
			      &line);
	} else if (time) {
		buffer_printf(&line, "time=\"%s\" level=%s msg=", json_string_value(time), level);
		escape_add_quoted(&line, text, strlen(text));
		buffer_add_text(&line, "\n");
	}
	json_decref(message);
	json_decref(time);
	host_result(write(fd, buffer_text(&line), line.length));
}

void journal_add(const char *level, const char *text)
{
	if (journal.file >= 0)
		write_entry(journal.file, level, text);
}

void journal_error(const char *text)
{
	journal_add("error", text);
	if (journal.is_json && journal.file < 0)
		write_entry(STDERR_FILENO, "error", text);
	else
		log_error("%s", text);
}

void journal_warning(const char *format, ...)
{
	struct failure warning;
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(warning.text, sizeof warning.text, format, arguments);
	va_end(arguments);
	if (journal.file >= 0 || journal.debugs)
		write_entry(journal.file >= 0 ? journal.file : STDERR_FILENO, "warning", warning.text);
}
