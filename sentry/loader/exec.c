#include "sentry/loader/exec.h"

#include <errno.h>

#include "base/alloc.h"
#include "sentry/account/witness.h"
#include "sentry/loader/program.h"
#include "sentry/loader/script.h"
#include "sentry/mm/mm.h"
#include "sentry/task/exec.h"
#include "sentry/task/task.h"
#include "sentry/vfs/fd_table.h"

// How many scripts may lead, each as the last one's interpreter, to an ELF program.
#define SCRIPT_DEPTH_MAX 5

_Static_assert(FILE_HEAD_SIZE >= SCRIPT_LINE_SIZE, "a file's head must hold its #! line");

struct execution {
	struct task *task;
	struct file *file; // what was named, and then each interpreter in turn
	struct file_head head;
	struct exec_arguments arguments;
	char *path;           // how an interpreter can open what was named
	bool path_will_close; // it leads through a close-on-exec descriptor
	char *name;           // what the task is named after
};

static void execution_release(struct execution *execution)
{
	exec_arguments_release(&execution->arguments);
	mem_free(execution->path);
	mem_free(execution->name);
	file_put(execution->file);
}

static int open_named(struct execution *execution, struct location location, int flags)
{
	int error = path_open_executable(location, flags, &execution->file);
	if (error)
		return error;
	const char *text = location.text;
	execution->name = mem_strdup(*text ? text : execution->file->path.dentry->name.text);
	if (location.folder_fd == AT_FDCWD || text[0] == '/') {
		execution->path = mem_strdup(text);
	} else {
		const struct fd_table *files = execution->task->files;
		execution->path = mem_printf("/dev/fd/%d%s%s", location.folder_fd, *text ? "/" : "", text);
		execution->path_will_close = !fd_table_peek(files, location.folder_fd) ||
					     fd_table_closes_on_exec(files, location.folder_fd);
	}
	return execution->name && execution->path ? 0 : -ENOMEM;
}

static int open_interpreter(struct execution *execution, const char *path)
{
	file_put(TAKE(execution->file));
	int error = path_open_executable(location_at_cwd(execution->task, path), 0, &execution->file);
	return error ? error : file_head_read(&execution->head, execution->task, execution->file);
}

// Goes from script to interpreter until the file is not a script.
static int follow_scripts(struct execution *execution)
{
	struct script_line lines[SCRIPT_DEPTH_MAX];
	const char *script = execution->path;
	int error = file_head_read(&execution->head, execution->task, execution->file);
	for (size_t depth = 0; !error && is_script(execution->head.bytes); depth++) {
		if (depth == SCRIPT_DEPTH_MAX)
			return -ELOOP;
		struct script_line *line = &lines[depth];
		if (script_line_parse(line, execution->head.bytes))
			return -ENOEXEC;
		if (execution->path_will_close)
			return -ENOENT;
		const char *words[] = {line->interpreter, line->argument, script};
		error = exec_arguments_replace_first(&execution->arguments, words, ARRAY_SIZE(words));
		if (!error)
			error = open_interpreter(execution, line->interpreter);
		script = line->interpreter;
	}
	return error;
}

static int read_images(struct execution *execution, struct program *program)
{
	struct task *task = execution->task;
	int error = elf_image_read(&program->main.elf, task, execution->file, &execution->head);
	if (error || !program->main.elf.interpreter)
		return error;
	error = open_interpreter(execution, program->main.elf.interpreter);
	if (error)
		return error;
	error = elf_image_read(&program->interpreter.elf, task, execution->file, &execution->head);
	return error == -ENOEXEC ? -ELIBBAD : error;
}

// Emptying the task's own space is much cheaper than making another, but others may still be living in it.
// A program that gains rights does not inherit a stub that the old one could tamper with.
static int move_into(struct task *task, struct program *program)
{
	bool reuses = task->mm && task->mm->ref.count == 1 &&
		      program->credentials->euid == task->credentials->euid &&
		      program->credentials->egid == task->credentials->egid;
	struct context *context = task->context;
	int error = reuses ? 0 : context_create(&context);
	if (error)
		return error;
	error = program_install(program, context, !reuses);
	task_exec_switch(task, TAKE(program->mm), context);
	return error;
}

static int execute(struct execution *execution)
{
	struct task *task = execution->task;
	SCOPED_PROGRAM struct program program = {0};
	int error = follow_scripts(execution);
	if (!error)
		error = read_images(execution, &program);
	if (!error)
		error = program_plan(&program, task, execution->path, &execution->arguments);
	if (!error)
		error = task_exec_begin(task);
	if (error)
		return error;

	error = move_into(task, &program);
	if (error) {
		process_kill(task->process, SIGSEGV);
		return error;
	}
	task_exec_finish(task, execution->name, TAKE(program.credentials));
	witness_exec(task, execution->path, &execution->arguments.arguments);
	return 0;
}

int exec_program(struct task *task, const char *path, char *const *arguments, char *const *environment)
{
	struct execution execution = {.task = task};
	int error = open_named(&execution, location_at_cwd(task, path), 0);
	if (!error)
		error = exec_arguments_from_lists(&execution.arguments, task, arguments, environment);
	if (!error)
		error = execute(&execution);
	execution_release(&execution);
	return error;
}

int exec_from_user(struct task *task, int directory, const char *path, struct uaddr arguments,
		   struct uaddr environment, int flags)
{
	struct execution execution = {.task = task};
	int error = open_named(&execution, (struct location){task, directory, path}, flags);
	if (!error)
		error = exec_arguments_from_user(&execution.arguments, task, arguments, environment);
	if (!error)
		error = execute(&execution);
	execution_release(&execution);
	return error;
}
