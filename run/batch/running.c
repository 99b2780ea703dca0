#include "run/batch/running.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "base/host.h"
#include "run/batch/content.h"
#include "run/library/sentryrun.h"
#include "run/supervisor/result.h"
#include "run/supervisor/run.h"

#define CHUNK (64 * KIB)
#define UTF8_LONGEST 4

// A sealed file, so that a job that never reads it stalls nothing, and none can make it grow.
static int open_input(const struct buffer *input)
{
	SCOPED_FD int fd = (int)host_result(memfd_create("stdin", MFD_CLOEXEC | MFD_ALLOW_SEALING));
	int error = fd < 0 ? fd : host_write_all(fd, input->data, input->length);
	if (error == 0 && (fcntl(fd, F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_WRITE) < 0 ||
			   lseek(fd, 0, SEEK_SET) < 0))
		error = host_error();
	return error < 0 ? error : take_fd(&fd);
}

static int open_capture(struct capture *capture, int *writing_end)
{
	int ends[2];
	if (pipe2(ends, O_CLOEXEC) < 0)
		return host_error();
	capture->fd = ends[0];
	*writing_end = ends[1];
	return (int)host_result(fcntl(capture->fd, F_SETFL, O_NONBLOCK));
}

static int spawn(struct running_job *job, const struct entry *entry, const char *helper_folder)
{
	SCOPED_FD int input = entry->input.length ? open_input(&entry->input) : -1;
	SCOPED_FD int output = -1;
	SCOPED_FD int errors = -1;
	SCOPED_FD int collection = -1;
	int error = entry->input.length && input < 0 ? input
						     : open_capture(&job->captures[CAPTURE_STDOUT], &output);
	if (error == 0)
		error = open_capture(&job->captures[CAPTURE_STDERR], &errors);
	if (error == 0 && job->collects)
		error = open_capture(&job->captures[CAPTURE_COLLECTION], &collection);
	if (error < 0)
		return error;
	SCOPED_BUFFER struct buffer request = {0};
	request_encode(&entry->policy, &entry->job, &request);
	return request_spawn(helper_folder, (struct attendant){0}, &request, (int[]){input, output, errors},
			     collection, &job->run);
}

int running_job_start(struct entry *entry, const char *helper_folder, size_t keep, struct running_job **out)
{
	struct running_job *job = mem_alloc(sizeof(*job));
	if (!job)
		return -ENOMEM;
	*job = (struct running_job){.captures = {{.fd = -1}, {.fd = -1}, {.fd = -1}},
				    .keep = keep,
				    .collects = entry->job.collect.count > 0};
	entry->job.options.collect_limit = keep;
	int error = spawn(job, entry, helper_folder);
	if (error < 0) {
		running_job_free(job);
		return error;
	}
	job->id = TAKE(entry->id);
	*out = job;
	return 0;
}

bool running_job_read(struct running_job *job, enum capture_kind kind)
{
	struct capture *capture = &job->captures[kind];
	char chunk[CHUNK];
	long got = capture->fd < 0 ? 0 : host_result(read(capture->fd, chunk, sizeof(chunk)));
	if (got <= 0) {
		if (got != -EAGAIN)
			host_close(&capture->fd);
		return false;
	}
	size_t kept = min_size((size_t)got, job->keep - capture->bytes.length);
	buffer_add(&capture->bytes, chunk, kept);
	capture->is_cut |= kept < (size_t)got || capture->bytes.failed;
	return true;
}

// Text that was cut within a character stays text.
static json_t *stream_to_json(const struct capture *capture, bool is_cut)
{
	const struct buffer *bytes = &capture->bytes;
	for (size_t dropped = 0; is_cut && dropped < UTF8_LONGEST && dropped <= bytes->length; dropped++) {
		json_t *text = json_stringn(buffer_text(bytes), bytes->length - dropped);
		if (text)
			return text;
	}
	return content_to_json(bytes->data, bytes->length);
}

// A name that is not UTF-8 is escaped. What the Sentry sent is not trusted. False if any file is left out.
static bool add_collected(const struct capture *capture, json_t *files)
{
	struct cursor parcels = cursor_over(capture->bytes.data, capture->bytes.length);
	for (;;) {
		const char *name = cursor_string(&parcels);
		if (!*name)
			return !parcels.failed;
		struct cursor content = cursor_blob(&parcels);
		if (parcels.failed)
			return false;
		json_t *value = content_to_json(content.at, content.left);
		SCOPED_BUFFER struct buffer printable = {0};
		escape_add(&printable, name, strlen(name));
		bool is_added = json_object_set(files, name, value) == 0 ||
				json_object_set(files, buffer_text(&printable), value) == 0;
		json_decref(value);
		if (!is_added)
			return false;
	}
}

// Takes over the references, but for the id's.
static void add_line(json_t *id, json_t *result, json_t *outputs, struct buffer *out)
{
	json_t *line = json_pack("{sO}", "id", id ? id : json_null());
	out->failed |= json_object_update_new(line, result) < 0;
	out->failed |= json_object_update_new(line, outputs) < 0;
	json_add_to(out, line);
	buffer_add_text(out, "\n");
	json_decref(line);
}

static bool has_text(const json_t *object, const char *key, const char *text)
{
	const char *value = json_string_value(json_object_get(object, key));
	return value && strcmp(value, text) == 0;
}

bool running_job_describe(struct running_job *job, struct buffer *out)
{
	for (enum capture_kind kind = 0; kind < CAPTURE_COUNT; kind++)
		while (running_job_read(job, kind))
			continue;
	json_t *result = json_loads(sentryrun_result(job->run), 0, NULL);
	bool was_run = !has_text(result, "status", "error") || sentryrun_wait(job->run, 0) != EXIT_REFUSED;
	bool met_limit = has_text(result, "limit", "output");

	const struct capture *output = &job->captures[CAPTURE_STDOUT],
			     *errors = &job->captures[CAPTURE_STDERR];
	json_t *files = json_object();
	bool has_all_files = !job->collects || add_collected(&job->captures[CAPTURE_COLLECTION], files);
	json_t *outputs = json_pack(
		"{sosososb}", "stdout", stream_to_json(output, met_limit || output->is_cut), "stderr",
		stream_to_json(errors, met_limit || errors->is_cut), "collected", files, "truncated",
		met_limit || output->is_cut || errors->is_cut || (was_run && !has_all_files));
	add_line(job->id, result, outputs, out);
	return was_run;
}

void running_job_free(struct running_job *job)
{
	sentryrun_free(job->run);
	for (size_t i = 0; i < CAPTURE_COUNT; i++) {
		host_close(&job->captures[i].fd);
		buffer_free(&job->captures[i].bytes);
	}
	json_decref(job->id);
	list_remove(&job->link);
	mem_free(job);
}

void refused_job_describe(json_t *id, const char *code, const struct failure *failure, struct buffer *out)
{
	json_t *result = result_to_json(&(struct run){.outcome = outcome_of_failure(code, failure)}, NULL);
	add_line(id, result,
		 json_pack("{sssss{}sb}", "stdout", "", "stderr", "", "collected", "truncated", false), out);
}
