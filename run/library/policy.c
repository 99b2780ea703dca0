// The library only gathers a policy. The supervisor reads it, so that no parser runs in the host program.
#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "run/library/request.h"
#include "run/library/sentryrun.h"

struct sentryrun_policy *sentryrun_policy_new(void)
{
	return mem_alloc(sizeof(struct sentryrun_policy));
}

int sentryrun_policy_add_json(struct sentryrun_policy *policy, const char *text)
{
	return policy && text ? strings_add(&policy->documents, text) : -EINVAL;
}

// Flag and value become one word, so that neither can be taken for the other.
int sentryrun_policy_add_flag(struct sentryrun_policy *policy, const char *flag, const char *value)
{
	if (!policy || !flag || strncmp(flag, "--", 2) != 0 || !flag[2])
		return -EINVAL;
	return strings_adopt(&policy->flags, value ? mem_printf("%s=%s", flag, value) : mem_strdup(flag));
}

void sentryrun_policy_free(struct sentryrun_policy *policy)
{
	if (policy)
		policy_lists_free(policy);
	mem_free(policy);
}
