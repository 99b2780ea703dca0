// An outbound connection as the policy sees it, and the reports that are made of it.
#pragma once

#include "gofer/wire/report.h"
#include "policy/network.h"

struct passage {
	const struct network_policy *policy;
	struct host_rule target;
	struct actor actor;
	bool has_secrets;
	bool is_inspected; // it has those or HTTP rules, so TLS ends in the gofer
	bool is_shared;    // a container has it without any rule, and it is not metered
};

// For the request that this thread is serving.
struct passage passage_to(const struct network_policy *policy, const struct host_rule *target);

// `op` and `detail` may be NULL.
void passage_report(const struct passage *passage, enum report_kind kind, const char *op, const char *detail);
// `rule` is a policy key, and `why` a sentence without its full stop.
void passage_deny(const struct passage *passage, const char *op, const char *rule, const char *why);
// For a refusal that a flag, followed by the target, would lift.
void passage_deny_with_fix(const struct passage *passage, const char *op, const char *rule, const char *flag);
// For a target that no rule allows, or that network.deny names.
void passage_deny_target(const struct passage *passage, const char *op);
