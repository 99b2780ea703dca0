// `sentryrun changes`. It is a program of its own so that a run does not load the diff library.
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/escape.h"
#include "base/host.h"
#include "base/log.h"
#include "platform/debug/crash.h"
#include "run/changes/apply.h"
#include "run/changes/diff.h"
#include "run/changes/disk.h"
#include "run/changes/git_index.h"
#include "run/changes/selection.h"
#include "run/changes/store.h"
#include "run/helper/helper.h"
#include "run/supervisor/workspace.h"

#define EXIT_CONFLICT 1
#define USAGE "usage: sentryrun changes diff DIR [--json|--stat] | apply DIR [PATH...] | discard DIR"

struct request {
	const char *action;
	char folder[PATH_MAX];
	char **paths; // ends with NULL
	enum diff_form form;
};

// Flags may stand anywhere before "--". The other words are moved to the front.
static int parse_words(char **words, struct request *request, struct failure *failure)
{
	char **kept = words;
	bool takes_flags = true;
	for (char **word = words; *word; word++) {
		bool is_json = strcmp(*word, "--json") == 0;
		if (!takes_flags || (*word)[0] != '-')
			*kept++ = *word;
		else if (strcmp(*word, "--") == 0)
			takes_flags = false;
		else if (request->form == DIFF_PATCH && (is_json || strcmp(*word, "--stat") == 0))
			request->form = is_json ? DIFF_JSON : DIFF_STAT;
		else
			return refuse(failure, "changes: %s does not fit; " USAGE, escaped(*word).text);
	}
	*kept = NULL;
	const char *action = words[0] ? words[0] : "";
	bool is_diff = strcmp(action, "diff") == 0, is_apply = strcmp(action, "apply") == 0;
	if (!is_diff && !is_apply && strcmp(action, "discard") != 0)
		return refuse(failure, USAGE "; `sentryrun -- changes` runs a program of that name");
	if (!words[1] || (words[2] && !is_apply) || (request->form != DIFF_PATCH && !is_diff))
		return refuse(failure, USAGE);
	if (!realpath(words[1], request->folder))
		return refuse(failure, "cannot read %s: %s", escaped(words[1]).text, strerror(errno));
	request->action = action;
	request->paths = words + 2;
	return 0;
}

static int load(struct change_set *set, const char *folder, struct failure *failure)
{
	int error = change_set_open(set, folder, failure);
	if (error == 0)
		error = change_set_compare(set, false, failure);
	if (error == 0)
		git_index_excuse(set);
	return error;
}

// Each action gives the exit status, or a negative errno.
static int diff(const struct request *request, struct failure *failure)
{
	SCOPED_CHANGE_SET struct change_set set = NO_CHANGE_SET;
	int error = load(&set, request->folder, failure);
	if (error < 0)
		return error;
	const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");
	struct diff_options options = {.form = request->form, .is_terminal = isatty(STDOUT_FILENO)};
	options.has_colour = options.is_terminal && !(no_colour && *no_colour) &&
			     !(terminal && strcmp(terminal, "dumb") == 0);
	error = diff_print(&set, &options);
	return error < 0 ? refuse(failure, "cannot write the diff: %s", strerror(-error)) : 0;
}

static bool report_conflicts(const struct change_set *set)
{
	size_t conflicts = 0;
	changes_for_each(change, set)
	{
		if (change->is_selected && change->is_conflict) {
			log_error(
				"changed on the host since the run saw it: %s",
				escaped(change->origin && !change->after.mode ? change->origin : change->path)
					.text);
			conflicts++;
		}
	}
	if (conflicts > 0)
		log_error("nothing was applied; name the paths that should land, or merge by hand from "
			  "`sentryrun changes diff`");
	return conflicts > 0;
}

static int apply(const struct request *request, struct failure *failure)
{
	SCOPED_CHANGE_SET struct change_set set = NO_CHANGE_SET;
	char here[PATH_MAX];
	int error = load(&set, request->folder, failure);
	if (error == 0)
		error = selection_make(&set, request->paths, getcwd(here, sizeof(here)), failure);
	if (error < 0 || report_conflicts(&set))
		return error < 0 ? error : EXIT_CONFLICT;
	if (set.count == 0)
		log_notice("there is nothing to apply");
	error = apply_selected(&set, !request->paths[0], failure);
	if (error < 0)
		return error;

	SCOPED_BUFFER struct buffer names = {0};
	if (change_set_name_some(&set, &names) > 0)
		log_notice("still waiting in %s: %s%s", escaped(request->folder).text, buffer_text(&names),
			   request->paths[0] ? "" : "; a protected path lands only when named");
	else if (workspace_is_default_folder(request->folder))
		rmdir(request->folder);
	return 0;
}

// A damaged folder can be discarded too, but not one that holds anything else.
static int discard(const struct request *request, int folder, struct failure *failure)
{
	struct host_stamp marker;
	SCOPED_CHANGE_SET struct change_set set = NO_CHANGE_SET;
	int error = store_check_names(folder);
	if (error == -ENOTEMPTY)
		return refuse(failure, "%s holds what a change folder does not, so it stays",
			      escaped(request->folder).text);
	if (disk_stamp(folder, CHANGES_APPLYING, &marker) == 0 && marker.mode &&
	    load(&set, request->folder, failure) == 0)
		apply_clean_up(&set);
	if (error == 0)
		error = store_empty(folder);
	if (error == 0)
		error = (int)host_result(rmdir(request->folder));
	return error < 0 ? refuse(failure, "cannot discard %s: %s", escaped(request->folder).text,
				  strerror(-error))
			 : 0;
}

static int serve(const struct request *request, struct failure *failure)
{
	if (strcmp(request->action, "diff") == 0)
		return diff(request, failure);
	SCOPED_FD int folder = disk_open(AT_FDCWD, request->folder, O_RDONLY | O_DIRECTORY);
	if (folder < 0)
		return refuse(failure, "cannot read %s: %s", escaped(request->folder).text,
			      strerror(-folder));
	if (flock(folder, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
		return refuse(failure, "%s is in use by a run or another apply; wait for that to end",
			      escaped(request->folder).text);
	return strcmp(request->action, "apply") == 0 ? apply(request, failure)
						     : discard(request, folder, failure);
}

int main(int argc, char **argv)
{
	crash_handler_install("sr-changes");
	// A limit on the size of files is one more kind of full disk. Modes are always given in full.
	signal(SIGXFSZ, SIG_IGN);
	umask(0);
	struct request request = {0};
	struct failure failure;
	int status = parse_words(argv + (argc > 0), &request, &failure);
	if (status == 0)
		status = serve(&request, &failure);
	if (status < 0)
		log_error("%s", failure.text);
	return status < 0 ? EXIT_REFUSED : status;
}
