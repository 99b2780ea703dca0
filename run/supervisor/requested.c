#include "run/supervisor/requested.h"

#include <string.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "policy/flags.h"
#include "policy/parse.h"
#include "policy/text_file.h"

static int read_document(const struct source *source, const char *document)
{
	SCOPED_BUFFER struct buffer text = {0};
	buffer_add(&text, document, strlen(document));
	int error = text.failed ? out_of_memory(source->failure) : text_normalize(&text, source->failure);
	return error < 0 ? error : policy_text_parse(source, text.data ? text.data : (char[]){""});
}

static int read_flags(const struct strings *flags, const struct source *source)
{
	int used = flags->count ? flags_parse(flags->items, source->caller, source->settings, source->failure)
				: 0;
	if (used >= 0 && (size_t)used < flags->count)
		return refuse(source->failure, "%s is not a flag", escaped(flags->items[used]).text);
	if (used >= 0 && (source->settings->show_help || source->settings->show_version))
		return refuse(source->failure, "--help and --version belong to the command");
	return used < 0 ? used : 0;
}

int requested_policy_read(const struct sentryrun_policy *policy, const struct caller *caller,
			  struct settings *out, struct failure *failure)
{
	struct source source = {.settings = out,
				.caller = caller,
				.folder = caller->folder,
				.origin = "policy",
				.failure = failure};
	out->no_cwd = !policy->shows_current_folder;
	out->is_resumed = policy->is_resumed;
	int error =
		policy->job_id && !(out->job_id = mem_strdup(policy->job_id)) ? out_of_memory(failure) : 0;
	for (size_t i = 0; error == 0 && i < policy->own_files.count; i++)
		if (strings_add(&out->files.own_files, policy->own_files.items[i]) < 0)
			error = out_of_memory(failure);
	for (size_t i = 0; error == 0 && i < policy->documents.count; i++)
		error = read_document(&source, policy->documents.items[i]);
	for (size_t i = 0; error == 0 && i < policy->files.count; i++)
		error = policy_file_load(&source, policy->files.items[i]);
	struct limits own = out->limits;
	if (error == 0)
		error = read_flags(&policy->flags, &source);
	for (enum limit limit = 0; policy->is_of_batch && limit < LIMIT_COUNT; limit++)
		if (own.is_given[limit])
			out->limits.value[limit] = min_size(out->limits.value[limit], own.value[limit]);
	return error;
}

bool requested_policy_is_verbose(const struct settings *settings)
{
	return settings->trace || settings->stats || settings->denials == DENIALS_LIVE ||
	       settings->denials == DENIALS_END;
}
