#include "syscalls/trace.h"

#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/host.h"
#include "sentry/task/task.h"
#include "syscalls/table.h"
#include "syscalls/trace_format.h"

#define UNFINISHED_AFTER (50 * MILLISECOND)

struct traced_call {
	struct task *task;
	const struct syscall_args *args;
	const char *name;
	const char *format;
	int next_argument;
	struct buffer line;
};

static void show_unfinished(struct alarm *alarm);

// The call whose line has been begun but not yet written.
static struct traced_call *open_call;
static bool output_broken;
static struct alarm slow_call_alarm = {.ring = show_unfinished};

// The kernel lock stays held, which keeps the lines in order. A trace that cannot be written is lost.
static void write_line(struct buffer *line)
{
	buffer_add_text(line, "\n");
	if (!line->failed && !output_broken)
		output_broken = host_write_all(STDERR_FILENO, line->data, line->length) == -EPIPE;
	buffer_reset(line);
}

static void show_unfinished(struct alarm *alarm)
{
	if (!open_call)
		return;
	buffer_add_text(&open_call->line, " <unfinished ...>");
	write_line(&open_call->line);
	open_call = NULL;
}

// Before the call, `result` is NULL, and this stops at the first argument that the call fills in.
static void add_arguments(struct traced_call *call, const long *result)
{
	for (;; call->next_argument++) {
		int index = call->next_argument;
		char letter = call->format[index];
		if (!letter || letter == '=' || (letter == 'B' && !result))
			return;
		if (index > 0)
			buffer_add_text(&call->line, ", ");
		uint64_t count = letter == 'b' ? arg_ulong(call->args, index + 1) : 0;
		if (letter == 'B' && *result < 0)
			letter = 'p';
		else if (letter == 'B')
			count = (uint64_t)*result;
		trace_add_argument(&call->line, call->task, letter, arg_ulong(call->args, index), count);
	}
}

static void begin(struct traced_call *call)
{
	show_unfinished(&slow_call_alarm);
	buffer_printf(&call->line, "[%d] %s(", call->task->tid, call->name);
	add_arguments(call, NULL);
	open_call = call;
	alarm_set(&slow_call_alarm, deadline_after(UNFINISHED_AFTER));
}

static void finish(struct traced_call *call, const long *result)
{
	if (open_call != call) {
		show_unfinished(&slow_call_alarm);
		buffer_printf(&call->line, "[%d] <... %s resumed>", call->task->tid, call->name);
	}
	open_call = NULL;
	add_arguments(call, result);
	buffer_add_text(&call->line, ") = ");
	if (result)
		trace_add_result(&call->line, *result, strstr(call->format, "=p"));
	else
		buffer_add_text(&call->line, "?");
	write_line(&call->line);
	buffer_free(&call->line);
}

long trace_invoke(struct task *task, uint64_t number, const struct syscall_args *args)
{
	const struct syscall_description *description = syscall_describe(number);
	struct traced_call call = {task, args, description->name, description->format, 0, {0}};
	SCOPED_BUFFER struct buffer unlisted_name = {0};
	if (!call.name[0]) {
		buffer_printf(&unlisted_name, "syscall_%lu", number);
		call.name = buffer_text(&unlisted_name);
		call.format = "xxxxxx";
	}

	begin(&call);
	if (number == SYS_exit || number == SYS_exit_group) {
		finish(&call, NULL);
		return syscall_invoke(task, number, args);
	}
	long result = syscall_invoke(task, number, args);
	finish(&call, &result);
	return result;
}
