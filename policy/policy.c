#include "policy/policy.h"

#include <errno.h>

#include "base/alloc.h"

static void workload_policy_free(struct workload_policy *policy)
{
	view_free(&policy->view);
	strings_free(&policy->environment);
	mem_free(policy->folder);
	*policy = (struct workload_policy){0};
}

void policy_free(struct policy *policy)
{
	file_policy_free(&policy->files);
	network_policy_free(&policy->network);
	workload_policy_free(&policy->workload);
}

void workload_policy_encode(const struct workload_policy *policy, struct buffer *out)
{
	buffer_add_u32(out, policy->uid);
	buffer_add_u32(out, policy->gid);
	buffer_add_u8(out, policy->has_published_ports);
	buffer_add(out, &policy->limits, sizeof policy->limits);
	buffer_add(out, &policy->container, sizeof policy->container);
	buffer_add_string(out, policy->folder);
	view_encode(&policy->view, out);
	strings_encode(&policy->environment, out);
}

int workload_policy_decode(struct cursor *cursor, struct workload_policy *out)
{
	struct workload_policy policy = {0};
	policy.uid = cursor_u32(cursor);
	policy.gid = cursor_u32(cursor);
	policy.has_published_ports = cursor_u8(cursor);
	cursor_copy(cursor, &policy.limits, sizeof policy.limits);
	cursor_copy(cursor, &policy.container, sizeof policy.container);
	policy.folder = mem_strdup(cursor_string(cursor));
	int error = policy.folder ? view_decode(cursor, &policy.view) : -ENOMEM;
	if (error == 0)
		error = strings_decode(cursor, &policy.environment);
	if (error < 0)
		workload_policy_free(&policy);
	else
		*out = policy;
	return error;
}
