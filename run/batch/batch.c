#include "run/batch/batch.h"

#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/host.h"
#include "base/log.h"
#include "run/batch/progress.h"
#include "run/batch/running.h"
#include "run/library/sentryrun.h"
#include "run/supervisor/outcome.h"

// The layout of the poll set: these, then each job's pipes and its end.
enum {
	WATCH_SIGNALS,
	WATCH_PARENT,
	WATCH_INPUT,
	WATCH_OUTPUT,
	WATCH_JOBS,
	WATCHES_PER_JOB = CAPTURE_COUNT + 1,
};

// How many lines that start no job are read before the running ones are seen to.
#define LINES_PER_TURN 1000

struct batch {
	const struct batch_plan *plan;
	struct line_reader input;
	bool needs_input, is_input_over;
	struct list jobs;
	size_t running;
	struct buffer output; // whole lines
	size_t written;
	bool output_is_file, output_is_terminal;
	struct progress progress;
	int signals;
	struct pollfd *watches;
	bool missed_any;
	struct failure failure; // why it ends early, if it does
};

static bool is_stopping(const struct batch *batch)
{
	return batch->failure.text[0];
}

// Anything but a file gets only what it takes without waiting, unless the batch is over.
static void write_output(struct batch *batch, bool waits)
{
	struct buffer *output = &batch->output;
	struct pollfd room = {STDOUT_FILENO, POLLOUT, 0};
	long put = output->failed ? -ENOMEM : 0;
	waits |= batch->output_is_file || batch->output_is_terminal;
	if (batch->output_is_terminal && output->length)
		progress_erase(&batch->progress);
	while (put >= 0 && batch->written < output->length) {
		if (!batch->output_is_file && poll(&room, 1, waits ? -1 : 0) == 0)
			return;
		size_t size = min_size(output->length - batch->written, waits ? SIZE_MAX : PIPE_BUF);
		put = host_result(write(STDOUT_FILENO, output->data + batch->written, size));
		put = put == -EAGAIN || put == -EINTR ? 0 : put;
		batch->written += (size_t)max_i64(put, 0);
	}
	if (put < 0)
		failure_set(&batch->failure, "cannot write the results: %s", strerror((int)-put));
	buffer_free(output);
	batch->written = 0;
}

static void count_end(struct batch *batch, bool was_run, bool succeeded)
{
	batch->missed_any |= !was_run;
	batch->progress.ended++;
	batch->progress.failed += !succeeded;
	write_output(batch, false);
}

static int add_all(struct strings *list, const struct strings *more)
{
	int error = 0;
	for (size_t i = 0; error == 0 && i < more->count; i++)
		error = strings_add(list, more->items[i]);
	return error;
}

static char *id_as_text(const json_t *id)
{
	SCOPED_BUFFER struct buffer text = {0};
	json_add_to(&text, id);
	return text.failed ? NULL : mem_strdup(buffer_text(&text));
}

// The batch's flags go before the job's own, so that its `chdir` wins. A job with files starts where they
// are.
static int complete_entry(const struct batch_plan *plan, struct entry *entry)
{
	struct job *job = &entry->job;
	SCOPED_STRINGS struct strings own_flags = entry->policy.flags;
	entry->policy.flags = (struct strings){0};
	entry->policy.is_of_batch = entry->policy.shows_current_folder = true;
	entry->policy.is_resumed = plan->finished.fd >= 0;
	entry->policy.job_id = id_as_text(entry->id);
	bool starts_at_home =
		!plan->has_folder && !entry->has_folder && (job->files.length || job->collect.count);
	if (!entry->policy.job_id || (starts_at_home && !(job->folder = mem_strdup("~"))) ||
	    add_all(&entry->policy.flags, &plan->policy.flags) < 0 ||
	    add_all(&entry->policy.flags, &own_flags) < 0)
		return -ENOMEM;
	return add_all(&entry->policy.own_files, &plan->policy.own_files);
}

static int start_job(struct batch *batch, struct entry *entry, struct failure *failure)
{
	struct running_job *job;
	int error = complete_entry(batch->plan, entry);
	if (error == 0)
		error = running_job_start(entry, batch->plan->helper_folder, batch->plan->keep, &job);
	if (error != 0)
		return refuse(failure, "cannot start sr-supervisor: %s", strerror(-error));
	list_append(&batch->jobs, &job->link);
	batch->running++;
	return 0;
}

// A job that the host has no room for gets no result, so that --resume runs it.
static void take_line(struct batch *batch, const struct line *line)
{
	SCOPED_ENTRY struct entry entry = {0};
	struct failure failure;
	int error = entry_parse(line, &entry, &failure);
	int found = finished_ids_claim(&batch->plan->finished, entry.id);
	if (found == ID_REPEATED)
		error = refuse(&failure,
			       "an earlier line has this id too, so --resume cannot tell which has run");
	if (found < 0) {
		failure_set(&batch->failure, "--resume: cannot look up an id: %s", strerror(-found));
	} else if (found == ID_FINISHED) {
		batch->progress.skipped++;
	} else if (error < 0) {
		failure_prefix(&failure, "line %" PRIu64, line->number);
		refused_job_describe(entry.id, "bad_line", &failure, &batch->output);
		count_end(batch, false, false);
	} else if (start_job(batch, &entry, &failure) < 0) {
		batch->failure = failure;
	}
}

static bool has_room(const struct batch *batch)
{
	return batch->running < batch->plan->parallel && batch->output.length == 0 && !batch->is_input_over &&
	       !is_stopping(batch);
}

static void start_jobs(struct batch *batch)
{
	for (int lines = 0; lines < LINES_PER_TURN && has_room(batch) && !batch->needs_input; lines++) {
		struct line line;
		if (line_reader_take(&batch->input, &line))
			take_line(batch, &line);
		else if (batch->input.at_end)
			batch->is_input_over = true;
		else
			batch->needs_input = true;
	}
}

static void end_job(struct batch *batch, struct running_job *job)
{
	bool was_run = running_job_describe(job, &batch->output);
	bool succeeded = sentryrun_wait(job->run, 0) == 0;
	running_job_free(job);
	batch->running--;
	count_end(batch, was_run, succeeded);
}

static void await_events(struct batch *batch)
{
	struct pollfd *watch = batch->watches;
	watch[WATCH_SIGNALS] = (struct pollfd){batch->signals, POLLIN, 0};
	watch[WATCH_PARENT] = (struct pollfd){batch->plan->parent, POLLIN, 0};
	watch[WATCH_INPUT] = (struct pollfd){batch->needs_input ? batch->input.fd : -1, POLLIN, 0};
	watch[WATCH_OUTPUT] = (struct pollfd){batch->output.length ? STDOUT_FILENO : -1, POLLOUT, 0};
	watch += WATCH_JOBS;
	list_for_each(job, &batch->jobs, struct running_job, link) {
		for (size_t i = 0; i < CAPTURE_COUNT; i++)
			*watch++ = (struct pollfd){job->captures[i].fd, POLLIN, 0};
		*watch++ = (struct pollfd){sentryrun_descriptor(job->run), POLLIN, 0};
	}
	int patience = progress_update(&batch->progress);
	poll(batch->watches, (nfds_t)(watch - batch->watches),
	     has_room(batch) && !batch->needs_input ? 0 : patience);
}

static void handle_events(struct batch *batch)
{
	const struct pollfd *watch = batch->watches + WATCH_JOBS;
	list_for_each_safe(job, &batch->jobs, struct running_job, link) {
		for (enum capture_kind kind = 0; kind < CAPTURE_COUNT; kind++)
			if (watch[kind].revents)
				running_job_read(job, kind);
		if (watch[CAPTURE_COUNT].revents)
			end_job(batch, job);
		watch += WATCHES_PER_JOB;
	}
	watch = batch->watches;
	if (watch[WATCH_OUTPUT].revents)
		write_output(batch, false);
	if (watch[WATCH_INPUT].revents) {
		int error = line_reader_fill(&batch->input);
		batch->needs_input = false;
		if (error < 0)
			failure_set(&batch->failure, "cannot read the jobs: %s", strerror(-error));
	}
	if (watch[WATCH_SIGNALS].revents || watch[WATCH_PARENT].revents)
		failure_set(&batch->failure, "interrupted");
}

// A job that this kills gets no result, so that --resume runs it again. One that ends first keeps its own.
static void abandon_jobs(struct batch *batch)
{
	list_for_each_safe(job, &batch->jobs, struct running_job, link) {
		if (sentryrun_result(job->run))
			end_job(batch, job);
		else
			sentryrun_kill(job->run, SIGKILL);
	}
	list_for_each_safe(job, &batch->jobs, struct running_job, link) {
		if (sentryrun_wait(job->run, -1) == EXIT_KILLED)
			running_job_free(job);
		else
			end_job(batch, job);
	}
}

// One that the caller ignores, as under nohup, stays ignored.
static int watch_signals(sigset_t *watched)
{
	static const int ending[] = {SIGINT, SIGTERM, SIGHUP};
	sigemptyset(watched);
	for (size_t i = 0; i < ARRAY_SIZE(ending); i++) {
		struct sigaction action;
		if (ending[i] != SIGHUP ||
		    (sigaction(SIGHUP, NULL, &action) == 0 && action.sa_handler != SIG_IGN))
			sigaddset(watched, ending[i]);
	}
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	sigprocmask(SIG_BLOCK, watched, NULL);
	return signalfd(-1, watched, SFD_CLOEXEC | SFD_NONBLOCK);
}

// A second signal ends a batch whose reader does not take the last results.
static void flush_output(struct batch *batch, const sigset_t *watched)
{
	struct signalfd_siginfo info;
	while (batch->output.length && read(batch->signals, &info, sizeof(info)) > 0)
		continue;
	if (batch->output.length)
		sigprocmask(SIG_UNBLOCK, watched, NULL);
	write_output(batch, true);
}

int batch_run(const struct batch_plan *plan)
{
	struct stat output;
	sigset_t watched;
	struct batch batch = {
		.plan = plan,
		.input = {.fd = plan->input},
		.output_is_file = fstat(STDOUT_FILENO, &output) == 0 && S_ISREG(output.st_mode),
		.output_is_terminal = isatty(STDOUT_FILENO),
		.progress = {!plan->quiet && isatty(STDERR_FILENO) && !isatty(plan->input),
			     .started = clock_now()},
		.signals = watch_signals(&watched),
		.watches =
			mem_alloc_array(WATCH_JOBS + plan->parallel * WATCHES_PER_JOB, sizeof(struct pollfd)),
	};
	batch.progress.total = batch.progress.is_wanted ? lines_count(plan->input) : -1;
	if (batch.signals < 0 || !batch.watches)
		out_of_memory(&batch.failure);

	for (start_jobs(&batch); !is_stopping(&batch); start_jobs(&batch)) {
		if (batch.is_input_over && batch.running == 0 && batch.output.length == 0)
			break;
		await_events(&batch);
		handle_events(&batch);
	}
	abandon_jobs(&batch);
	flush_output(&batch, &watched);
	progress_finish(&batch.progress);
	if (is_stopping(&batch))
		log_error("%s; to run the rest, repeat the command with `--resume OUT >> OUT`, where OUT "
			  "holds the results so far",
			  batch.failure.text);

	line_reader_free(&batch.input);
	host_close(&batch.signals);
	mem_free(batch.watches);
	return is_stopping(&batch) || batch.missed_any ? EXIT_REFUSED : 0;
}
