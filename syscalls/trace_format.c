#include "syscalls/trace_format.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/escape.h"
#include "sentry/task/task.h"

#define SHOWN_BYTES 32
#define SHOWN_STRING 256
#define SHOWN_STRINGS 16
#define MAX_ERRNO 4095

static void add_address(struct buffer *line, uint64_t address)
{
	if (address)
		buffer_printf(line, "%#lx", address);
	else
		buffer_add_text(line, "NULL");
}

static void add_quoted(struct buffer *line, const char *text, size_t length, bool cut)
{
	escape_add_quoted(line, text, length);
	if (cut)
		buffer_add_text(line, "...");
}

static void add_bytes(struct buffer *line, struct task *task, uint64_t address, uint64_t count)
{
	char bytes[SHOWN_BYTES];
	size_t shown = min_size(count, sizeof bytes);
	if (!task->context || copy_from_user_now(task, bytes, uaddr_of(address), shown))
		add_address(line, address);
	else
		add_quoted(line, bytes, shown, shown < count);
}

static void add_string(struct buffer *line, struct task *task, uint64_t address)
{
	char text[SHOWN_STRING];
	long length =
		task->context ? copy_string_from_user(task, text, uaddr_of(address), sizeof text) : -EFAULT;
	if (length >= 0)
		add_quoted(line, text, (size_t)length, false);
	else if (length == -ENAMETOOLONG && copy_from_user(task, text, uaddr_of(address), sizeof text) == 0)
		add_quoted(line, text, sizeof text, true);
	else
		add_address(line, address);
}

static void add_strings(struct buffer *line, struct task *task, uint64_t list)
{
	buffer_add_text(line, "[");
	for (size_t i = 0; i <= SHOWN_STRINGS; i++) {
		uint64_t string;
		if (copy_from_user(task, &string, uaddr_of(list + i * sizeof string), sizeof string) ||
		    !string)
			break;
		if (i > 0)
			buffer_add_text(line, ", ");
		if (i < SHOWN_STRINGS)
			add_string(line, task, string);
		else
			buffer_add_text(line, "...");
	}
	buffer_add_text(line, "]");
}

static void add_signal(struct buffer *line, int signal)
{
	const char *name = signal > 0 ? sigabbrev_np(signal) : NULL;
	if (name)
		buffer_printf(line, "SIG%s", name);
	else
		buffer_printf(line, "%d", signal);
}

static void add_open_flags(struct buffer *line, unsigned flags)
{
	static const char *const modes[] = {"O_RDONLY", "O_WRONLY", "O_RDWR", "O_ACCMODE"};
	// A flag that includes another's bit comes before it.
	static const struct {
		unsigned bits;
		char name[12];
	} names[] = {
		{O_CREAT, "O_CREAT"},       {O_EXCL, "O_EXCL"},       {O_NOCTTY, "O_NOCTTY"},
		{O_TRUNC, "O_TRUNC"},       {O_APPEND, "O_APPEND"},   {O_NONBLOCK, "O_NONBLOCK"},
		{O_SYNC, "O_SYNC"},         {O_DSYNC, "O_DSYNC"},     {O_ASYNC, "O_ASYNC"},
		{O_DIRECT, "O_DIRECT"},     {O_TMPFILE, "O_TMPFILE"}, {O_DIRECTORY, "O_DIRECTORY"},
		{O_NOFOLLOW, "O_NOFOLLOW"}, {O_NOATIME, "O_NOATIME"}, {O_CLOEXEC, "O_CLOEXEC"},
		{O_PATH, "O_PATH"},
	};

	buffer_add_text(line, modes[flags & O_ACCMODE]);
	flags &= ~(unsigned)O_ACCMODE;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if ((flags & names[i].bits) == names[i].bits) {
			buffer_printf(line, "|%s", names[i].name);
			flags &= ~names[i].bits;
		}
	}
	if (flags)
		buffer_printf(line, "|%#x", flags);
}

void trace_add_argument(struct buffer *line, struct task *task, char letter, uint64_t value, uint64_t count)
{
	switch (letter) {
	case 'f':
	case 'd':
		if (letter == 'f' && (int)value == AT_FDCWD)
			buffer_add_text(line, "AT_FDCWD");
		else
			buffer_printf(line, "%d", (int)value);
		break;
	case 'u':
		buffer_printf(line, "%lu", value);
		break;
	case 'l':
		buffer_printf(line, "%ld", (long)value);
		break;
	case 'o':
		buffer_printf(line, "%#o", (unsigned)value);
		break;
	case 'p':
		add_address(line, value);
		break;
	case 's':
		add_string(line, task, value);
		break;
	case 'v':
		add_strings(line, task, value);
		break;
	case 'g':
		add_signal(line, (int)value);
		break;
	case 'O':
		add_open_flags(line, (unsigned)value);
		break;
	case 'b':
	case 'B':
		add_bytes(line, task, value, count);
		break;
	default:
		buffer_printf(line, "%#lx", value);
	}
}

void trace_add_result(struct buffer *line, long result, bool is_address)
{
	int error = result < 0 && result >= -MAX_ERRNO ? (int)-result : 0;
	if (!error && is_address)
		buffer_printf(line, "%#lx", (unsigned long)result);
	else if (!error)
		buffer_printf(line, "%ld", result);
	else if (error >= ERESTARTSYS && error <= ERESTART_RESTARTBLOCK)
		buffer_add_text(line, "? (interrupted by a signal)");
	else if (strerrorname_np(error))
		buffer_printf(line, "-1 %s (%s)", strerrorname_np(error), strerrordesc_np(error));
	else
		buffer_printf(line, "-1 errno %d", error);
}
