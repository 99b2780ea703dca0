#include "run/library/request.h"

#include <errno.h>
#include <unistd.h>

#include "base/alloc.h"

void policy_lists_free(struct sentryrun_policy *policy)
{
	strings_free(&policy->documents);
	strings_free(&policy->files);
	strings_free(&policy->flags);
	strings_free(&policy->own_files);
	mem_free(TAKE(policy->job_id));
}

void request_encode(const struct sentryrun_policy *policy, const struct job *job, struct buffer *out)
{
	struct strings environment = {.items = environ};
	while (environment.items && environment.items[environment.count])
		environment.count++;
	strings_encode(&policy->documents, out);
	strings_encode(&policy->files, out);
	strings_encode(&policy->flags, out);
	strings_encode(&policy->own_files, out);
	strings_encode(&environment, out);
	buffer_add_u8(out, policy->shows_current_folder);
	buffer_add_u8(out, policy->is_of_batch);
	buffer_add_u8(out, policy->is_resumed);
	buffer_add_string(out, policy->job_id ? policy->job_id : "");
	job_encode(job, out);
}

int request_decode(struct cursor *cursor, struct request *out)
{
	struct sentryrun_policy *policy = &out->policy;
	struct strings *lists[] = {&policy->documents, &policy->files, &policy->flags, &policy->own_files,
				   &out->environment};
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		int error = strings_decode(cursor, lists[i]);
		if (error < 0)
			return error;
	}
	policy->shows_current_folder = cursor_u8(cursor);
	policy->is_of_batch = cursor_u8(cursor);
	policy->is_resumed = cursor_u8(cursor);
	const char *job_id = cursor_string(cursor);
	if (*job_id && !(policy->job_id = mem_strdup(job_id)))
		return -ENOMEM;
	return job_decode(cursor, &out->job);
}
