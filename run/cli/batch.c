#include "run/batch/batch.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/decimal.h"
#include "base/escape.h"
#include "base/fd_alias.h"
#include "base/host.h"
#include "base/log.h"
#include "policy/flags.h"
#include "policy/path.h"
#include "policy/quantity.h"
#include "run/cli/commands.h"
#include "run/cli/words.h"
#include "run/limits/host_size.h"
#include "run/resolve/resolve.h"

#define USAGE \
	"usage: sentryrun batch FILE|- [-j N] [--resume OUT] [--keep SIZE] [OPTIONS]; `sentryrun -- batch` " \
	"runs a program of that name"
#define DEFAULT_KEEP (4 * MIB)
#define MAX_KEEP GIB
#define MAX_PARALLEL 4096
// Its pipes and its handle, and what this process needs besides.
#define DESCRIPTORS_PER_JOB 6
#define SPARE_DESCRIPTORS 64

struct batch_words {
	const char *file, *resume;
	size_t file_count;
};

static int read_parallel(const char *text, struct batch_plan *plan, struct failure *failure)
{
	uint64_t count;
	if (!text || !decimal_parse(text, strlen(text), MAX_PARALLEL, &count) || count == 0)
		return refuse(failure, "-j needs a number from 1 to %d", MAX_PARALLEL);
	plan->parallel = count;
	return 0;
}

static int read_keep(const char *text, struct batch_plan *plan, struct failure *failure)
{
	uint64_t bytes;
	if (!text || size_parse(text, false, &bytes, failure) < 0 || bytes > MAX_KEEP)
		return refuse(failure, "--keep needs a size such as 16M, up to 1G");
	plan->keep = bytes;
	return 0;
}

static int pass_flag_on(char *const **words, struct batch_plan *plan, struct failure *failure)
{
	for (size_t count = flag_word_count(*words); count > 0; count--)
		if (strings_add(&plan->policy.flags, *(*words)++) < 0)
			return out_of_memory(failure);
	return 0;
}

static int sort_words(char *const *words, struct batch_words *own, struct batch_plan *plan,
		      struct failure *failure)
{
	int error = 0;
	for (bool has_flags = true; error == 0 && *words;) {
		const char *value;
		if (!has_flags || words[0][0] != '-' || !words[0][1]) {
			own->file_count++;
			own->file = *words++;
		} else if (strcmp(*words, "--") == 0) {
			has_flags = false;
			words++;
		} else if (flag_take(&words, "--jobs", 'j', &value)) {
			error = read_parallel(value, plan, failure);
		} else if (flag_take(&words, "--keep", 0, &value)) {
			error = read_keep(value, plan, failure);
		} else if (flag_take(&words, "--resume", 0, &own->resume)) {
			error = own->resume ? 0 : refuse(failure, "--resume needs a value: --resume OUT");
		} else {
			error = pass_flag_on(&words, plan, failure);
		}
	}
	return error;
}

static bool names_descriptor(const char *word)
{
	const char *value = word[0] == '-' && strchr(word, '=') ? strchr(word, '=') + 1 : word;
	return path_below(value, "/dev/fd") || path_below(value, "/dev/stdin");
}

// Each job reads the flags again. This finds what is wrong with them once, and before any job has run.
static int check_flags(const struct caller *caller, struct batch_plan *plan, struct failure *failure)
{
	SCOPED_SETTINGS struct settings settings = {0};
	const struct strings *flags = &plan->policy.flags;
	for (size_t i = 0; i < flags->count; i++)
		if (names_descriptor(flags->items[i]))
			return refuse(failure, "each job reads %s anew, so it must be a file",
				      escaped(flags->items[i]).text);
	int error = flags->count ? flags_parse(flags->items, caller, &settings, failure) : 0;
	if (error < 0)
		return error;
	if (settings.result_path || settings.audit_path || settings.files.changes || settings.files.learn)
		return refuse(
			failure,
			"jobs cannot share --result, --audit, --changes or --learn; results go to stdout, "
			"and a job can name its own \"audit\" and \"changes\"");
	plan->has_folder = settings.folder;
	plan->quiet = settings.quiet;
	log_set_quiet(settings.quiet);
	// The folder may lie in what only the jobs grant.
	mem_free(TAKE(settings.folder));
	SCOPED_POLICY struct policy policy = {0};
	return policy_resolve(&settings, caller, &policy, failure);
}

static int open_input(const char *file, struct batch_plan *plan, struct failure *failure)
{
	struct stat status;
	plan->input = (int)host_result(strcmp(file, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
							      : open(file, O_RDONLY | O_CLOEXEC | O_NOCTTY));
	int error = plan->input < 0 ? plan->input : (int)host_result(fstat(plan->input, &status));
	if (error == 0 && S_ISDIR(status.st_mode))
		error = -EISDIR;
	if (error < 0)
		return refuse(failure, "%s: %s", escaped(file).text, strerror(-error));
	struct stat output;
	if (S_ISREG(status.st_mode) && fstat(STDOUT_FILENO, &output) == 0 && output.st_dev == status.st_dev &&
	    output.st_ino == status.st_ino)
		return refuse(failure, "%s is also where the results would go", escaped(file).text);
	return 0;
}

// A job that could write the list of jobs could give a later one any policy.
static int protect(int fd, struct batch_plan *plan, struct failure *failure)
{
	struct stat status;
	char path[PATH_MAX] = {0};
	if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) || status.st_nlink == 0 ||
	    readlink(fd_alias_of(fd).text, path, sizeof(path) - 1) < 0)
		return 0;
	return strings_add(&plan->policy.own_files, path) < 0 ? out_of_memory(failure) : 0;
}

static int make_room_for_descriptors(size_t parallel, struct failure *failure)
{
	struct rlimit files;
	rlim_t needed = parallel * DESCRIPTORS_PER_JOB + SPARE_DESCRIPTORS;
	if (getrlimit(RLIMIT_NOFILE, &files) < 0 || files.rlim_cur >= needed)
		return 0;
	files.rlim_cur = needed;
	if (setrlimit(RLIMIT_NOFILE, &files) < 0)
		return refuse(failure, "-j %zu needs %zu open files, which is above `ulimit -Hn`", parallel,
			      (size_t)needed);
	return 0;
}

static int make_plan(const struct invocation *invocation, struct batch_plan *plan, struct failure *failure)
{
	struct batch_words own = {0};
	int error = plan->helper_folder ? sort_words(invocation->words, &own, plan, failure)
					: refuse(failure, "cannot find my own program; is /proc mounted?");
	if (error == 0)
		error = check_flags(invocation->caller, plan, failure);
	if (error == 0)
		error = own.file_count == 1 ? open_input(own.file, plan, failure) : refuse(failure, USAGE);
	if (error == 0)
		error = protect(plan->input, plan, failure);
	if (error == 0)
		error = protect(STDOUT_FILENO, plan, failure);
	if (error == 0)
		error = make_room_for_descriptors(plan->parallel, failure);
	if (error == 0 && own.resume)
		error = finished_ids_load(&plan->finished, own.resume, failure);
	return error < 0 ? error
			 : supervisor_watch_parent(invocation->inheritance.parent, &plan->parent, failure);
}

int batch_command(const struct invocation *invocation)
{
	if (asks_for_help(invocation->words))
		return help_command(invocation);
	struct failure failure;
	struct batch_plan plan = {.input = -1,
				  .helper_folder = invocation->caller->helper_folder,
				  .finished = {.fd = -1},
				  .parallel = host_core_count(),
				  .keep = DEFAULT_KEEP,
				  .parent = -1};
	int status = make_plan(invocation, &plan, &failure) < 0 ? report_failure(&failure) : batch_run(&plan);
	host_close(&plan.input);
	host_close(&plan.finished.fd);
	host_close(&plan.parent);
	policy_lists_free(&plan.policy);
	return status;
}
