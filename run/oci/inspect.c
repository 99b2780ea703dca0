// The commands that only look: state, list and ps.
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "base/host.h"
#include "base/json.h"
#include "policy/json.h"
#include "run/limits/kernel_text.h"
#include "run/oci/commands.h"
#include "run/oci/journal.h"

// A stub's parent is the Sentry or another stub, and the Sentry's is the supervisor.
#define DEEPEST_DESCENT 16

int print_text(const struct buffer *text, struct failure *failure)
{
	int error = text->failed ? -ENOMEM : host_write_all(STDOUT_FILENO, buffer_text(text), text->length);
	return error < 0 ? refuse(failure, "cannot write the output: %s", strerror(-error)) : 0;
}

int print_json(json_t *value, struct failure *failure)
{
	SCOPED_BUFFER struct buffer text = {0};
	int error = value ? policy_json_print(value, &text) : -ENOMEM;
	json_decref(value);
	return error < 0 ? out_of_memory(failure) : print_text(&text, failure);
}

static bool wants_json(const struct arguments *arguments)
{
	return arguments->format && strcmp(arguments->format, "json") == 0;
}

int oci_state(const struct arguments *arguments, struct failure *failure)
{
	SCOPED_STATE struct state state = STATE_NONE;
	int error = state_open(arguments->root, arguments->operands[0], &state, failure);
	return error < 0 ? error : print_json(state_describe(&state), failure);
}

static struct escaped cell_of(const json_t *row, const char *key)
{
	const json_t *value = json_object_get(row, key);
	struct escaped cell = escaped(json_is_string(value) ? json_string_value(value) : "");
	if (json_is_integer(value))
		snprintf(cell.text, sizeof cell.text, "%d", (int)json_integer_value(value));
	return cell;
}

static void add_table(const json_t *rows, struct buffer *out)
{
	struct {
		const char *key, *heading;
		size_t width;
	} columns[] = {{"id", "ID", 2},         {"pid", "PID", 3},         {"status", "STATUS", 6},
		       {"bundle", "BUNDLE", 6}, {"created", "CREATED", 7}, {"owner", "OWNER", 0}};
	size_t last = ARRAY_SIZE(columns) - 1;
	for (size_t row = 0; row < json_array_size(rows); row++)
		for (size_t i = 0; i < last; i++)
			columns[i].width =
				max_size(columns[i].width,
					 strlen(cell_of(json_array_get(rows, row), columns[i].key).text));
	for (size_t line = 0; line <= json_array_size(rows); line++)
		for (size_t i = 0; i <= last; i++)
			buffer_printf(out, "%-*s%s", (int)columns[i].width,
				      line ? cell_of(json_array_get(rows, line - 1), columns[i].key).text
					   : columns[i].heading,
				      i == last ? "\n" : "   ");
}

// One that is damaged is listed too, since it is there to be deleted.
int oci_list(const struct arguments *arguments, struct failure *failure)
{
	SCOPED_STRINGS struct strings ids = {0};
	SCOPED_BUFFER struct buffer text = {0};
	int error = state_list(arguments->root, &ids, failure);
	if (error < 0)
		return error;
	json_t *rows = json_array();
	for (size_t i = 0; i < ids.count; i++) {
		SCOPED_STATE struct state state = STATE_NONE;
		if (state_find(arguments->root, ids.items[i], &state, failure) < 0) {
			journal_warning("%s", failure->text);
			continue;
		}
		rows = json_appended(rows, state_describe(&state));
		if (arguments->quiet)
			buffer_printf(&text, "%s\n", state.id);
	}
	if (!rows || (wants_json(arguments) && !arguments->quiet))
		return print_json(rows, failure);
	if (!arguments->quiet)
		add_table(rows, &text);
	json_decref(rows);
	return print_text(&text, failure);
}

static pid_t parent_of(pid_t pid)
{
	struct kernel_text status;
	kernel_text_read(AT_FDCWD, process_path(pid, "status").text, &status);
	return (pid_t)kernel_text_number(&status, "PPid:");
}

static bool belongs_to(pid_t pid, pid_t supervisor)
{
	for (int depth = 0; pid > 1 && pid != supervisor && depth < DEEPEST_DESCENT; depth++)
		pid = parent_of(pid);
	return pid > 0 && pid == supervisor;
}

static json_t *host_processes(pid_t supervisor)
{
	json_t *pids = json_array();
	DIR *all = supervisor ? opendir("/proc") : NULL;
	for (const struct dirent *entry; all && (entry = readdir(all));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
		if (belongs_to(pid, supervisor))
			pids = json_appended(pids, json_integer(pid));
	}
	if (all)
		closedir(all);
	return pids;
}

// Counts from 0. Gives the end of a line that has too few.
static const char *word_at(const char *line, size_t index)
{
	for (line += strspn(line, " "); index > 0; index--) {
		line += strcspn(line, " \n");
		line += strspn(line, " ");
	}
	return line;
}

static int print_matching(char *table, pid_t supervisor, struct failure *failure)
{
	SCOPED_BUFFER struct buffer out = {0};
	const char *heading = strsep(&table, "\n"), *word;
	size_t column = 0;
	while (*(word = word_at(heading, column)) &&
	       (strcspn(word, " ") != 3 || strncmp(word, "PID", 3) != 0))
		column++;
	if (!*word)
		return refuse(failure, "the output of ps has no column PID");
	buffer_printf(&out, "%s\n", heading);
	for (const char *line; (line = strsep(&table, "\n"));)
		if (belongs_to((pid_t)strtol(word_at(line, column), NULL, 10), supervisor))
			buffer_printf(&out, "%s\n", line);
	return print_text(&out, failure);
}

static int print_table(char *const *options, pid_t supervisor, struct failure *failure)
{
	SCOPED_STRINGS struct strings words = {0};
	SCOPED_BUFFER struct buffer table = {0};
	int error = strings_add(&words, "ps");
	if (error == 0 && !*options)
		error = strings_add(&words, "-ef");
	for (; error == 0 && *options; options++)
		error = strings_add(&words, *options);
	SCOPED_FD int output = memfd_create("table", MFD_CLOEXEC);
	if (error < 0 || output < 0)
		return out_of_memory(failure);
	struct hook ps = {.path = "/bin/ps", .arguments = words, .timeout = NEVER};
	int status = hook_run_on_host(&ps, STDIN_FILENO, output, NULL);
	if (status < 0)
		return refuse(failure, "cannot run %s: %s; try --format json", ps.path, strerror(-status));
	size_t size = (size_t)max_i64(lseek(output, 0, SEEK_END), 0);
	if (!buffer_extend(&table, size) || pread(output, table.data, size, 0) != (ssize_t)size)
		return out_of_memory(failure);
	if (status != 0)
		return refuse(failure, "ps failed: %.*s", (int)strcspn(table.data, "\n"), table.data);
	return print_matching(table.data, supervisor, failure);
}

int oci_ps(const struct arguments *arguments, struct failure *failure)
{
	SCOPED_STATE struct state state = STATE_NONE;
	int error = state_open(arguments->root, arguments->operands[0], &state, failure);
	if (error < 0)
		return error;
	pid_t supervisor = state_supervisor(&state);
	return wants_json(arguments) ? print_json(host_processes(supervisor), failure)
				     : print_table(arguments->operands + 1, supervisor, failure);
}
