#include "run/vm/console.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/host.h"

// More than a pipe holds.
#define LAST_READS 32

static void end_line(struct console *console)
{
	console->line[console->length] = '\0';
	if (console->length && !console->has_cause) {
		memcpy(console->telling, console->line, sizeof console->telling);
		console->has_cause =
			strstr(console->line, "sentryrun: ") || strstr(console->line, "Kernel panic");
	}
	console->length = 0;
}

bool console_read(struct console *console)
{
	char bytes[4 * KIB];
	long got = host_result(read(console->fd, bytes, sizeof bytes));
	if (got == 0)
		host_close(&console->fd);
	for (long i = 0; i < got; i++) {
		if (bytes[i] == '\n' || bytes[i] == '\r')
			end_line(console);
		else if (console->length < sizeof console->line - 1)
			console->line[console->length++] = bytes[i];
	}
	return got > 0;
}

struct escaped console_explanation(struct console *console)
{
	for (int i = 0; i < LAST_READS && console_read(console); i++)
		continue;
	end_line(console);
	const char *ours = strstr(console->telling, "sentryrun: ");
	return escaped(ours ? ours + strlen("sentryrun: ") : console->telling);
}
