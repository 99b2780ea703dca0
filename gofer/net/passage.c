#include "gofer/net/passage.h"

#include "base/alloc.h"

struct passage passage_to(const struct network_policy *policy, const struct host_rule *target)
{
	struct passage passage = {policy, *target, report_actor(), .has_secrets = false};
	for (size_t i = 0; i < policy->secret_count; i++)
		passage.has_secrets |= secret_is_for(&policy->secrets[i], target);
	passage.is_inspected = passage.has_secrets || network_limits_requests(policy, target);
	return passage;
}

static void send_report(const struct passage *passage, struct report report)
{
	if (!report_is_wanted(report.kind))
		return;
	struct host_text target = host_rule_text(&passage->target);
	report.target = target.text;
	report.actor = &passage->actor;
	report_send(&report);
}

void passage_report(const struct passage *passage, enum report_kind kind, const char *op, const char *detail)
{
	send_report(passage, (struct report){kind, op, .detail = detail});
}

void passage_deny(const struct passage *passage, const char *op, const char *rule, const char *why)
{
	send_report(passage, (struct report){REPORT_DENY, op, .detail = why, .rule = rule});
}

void passage_deny_with_fix(const struct passage *passage, const char *op, const char *rule, const char *flag)
{
	SCOPED_MEM char *fix = mem_printf("%s %s", flag, host_rule_text(&passage->target).text);
	send_report(passage, (struct report){REPORT_DENY, op, .rule = rule, .fix = fix});
}

void passage_deny_target(const struct passage *passage, const char *op)
{
	const struct network_policy *policy = passage->policy;
	const struct host_rule *target = &passage->target;
	// A name that is looked up has no port yet, and may be denied on each one that it is allowed on.
	bool is_denied = deny_list_find(&policy->deny, target);
	for (size_t i = 0; !target->port && i < policy->allow_count; i++)
		is_denied |= host_rule_covers_host(&policy->allow[i].host, target);
	if (is_denied)
		passage_deny(passage, op, "network.deny", NULL);
	else
		passage_deny_with_fix(passage, op, "network.allow", "--allow");
}
