#include "run/supervisor/result.h"

#include "platform/lockdown/landlock.h"
#include "run/supervisor/run.h"

static json_t *optional_text(const char *text)
{
	return text ? json_escaped(text) : json_null();
}

static json_t *seconds(nanos time)
{
	nanos milliseconds = (time + MILLISECOND - 1) / MILLISECOND;
	return json_real((double)milliseconds / 1000);
}

static json_t *count(uint64_t number)
{
	return json_integer((json_int_t)min_size(number, INT64_MAX));
}

// Our own messages are escaped already, unless a length limit has cut one in the middle of a character.
static json_t *error_of(const struct run *run)
{
	const struct outcome *outcome = &run->outcome;
	if (outcome->status != OUTCOME_ERROR)
		return json_null();
	json_t *message = json_string(outcome->message.text);
	if (!outcome->message.text[0] || !message) {
		json_decref(message);
		const char *text =
			message ? run->oversight.record.helper_failure.text : outcome->message.text;
		message = json_escaped(*text ? text : "a helper process failed; see stderr");
	}
	return json_pack("{ss so}", "code", outcome->error_code, "message", message);
}

json_t *result_ending_to_json(const struct run *run)
{
	static const char *const names[] = {
		[OUTCOME_PENDING] = "error", [OUTCOME_EXITED] = "exited", [OUTCOME_SIGNALED] = "signaled",
		[OUTCOME_LIMIT] = "limit",   [OUTCOME_DENIED] = "denied", [OUTCOME_ERROR] = "error",
	};
	const struct outcome *outcome = &run->outcome;
	return json_pack("{ss si so so so}", "status", names[outcome->status], "exit_code",
			 outcome->exit_code, "signal",
			 outcome->signal ? json_integer(outcome->signal) : json_null(), "limit",
			 optional_text(outcome->limit), "error", error_of(run));
}

static json_t *consumption_of(const struct oversight *oversight)
{
	const struct consumption *used = &oversight->consumption;
	const struct inbox *inbox = oversight->record.inbox;
	return json_pack("{so so so so so so}", "wall_seconds", seconds(used->wall_time), "cpu_seconds",
			 seconds(used->cpu_time), "peak_memory_bytes", count(used->peak_memory_bytes),
			 "disk_bytes", count(inbox_tally(inbox, SENTRY, TALLY_DISK)), "sent_bytes",
			 count(inbox_tally(inbox, NET_GOFER, TALLY_SENT)), "received_bytes",
			 count(inbox_tally(inbox, NET_GOFER, TALLY_RECEIVED)));
}

static json_t *setting_of(const struct run *run, const char *changes)
{
	const struct watchdog *watchdog = run->oversight.watchdog;
	bool uses_ptrace = run->job.options.platform == PLATFORM_PTRACE ||
			   inbox_tally(run->oversight.record.inbox, SENTRY, TALLY_PTRACE);
	return json_pack("{so ss so s{si sb so}}", "changes", optional_text(changes), "platform",
			 uses_ptrace ? "ptrace" : "seccomp", "vm",
			 optional_text(vm_plan_accelerator(&run->vm)), "confinement", "landlock",
			 landlock_version(), "namespaces", false, "cgroup",
			 optional_text(watchdog ? watchdog_cgroup(watchdog) : NULL));
}

static json_t *denial_list(const struct denials *denials)
{
	json_t *list = json_array();
	for (const struct denial *denial = NULL; (denial = denials_next(denials, denial));)
		json_array_append_new(
			list,
			json_pack("{so so so so so so sb}", "op", json_escaped(denial->op), "target",
				  json_escaped(denial->target), "process", json_escaped(denial->actor.name),
				  "rule", json_escaped(denial->rule), "count", count(denial->count), "fix",
				  json_fix(denial->op, denial->fix), "miss", denial->is_miss));
	return list;
}

static json_t *findings_of(const struct record *record)
{
	json_t *unsupported = json_array(), *limits_met = json_array();
	for (size_t i = 0; i < record->unsupported_count; i++)
		json_array_append_new(unsupported, json_pack("{so so}", "syscall",
							     json_escaped(record->unsupported[i].name),
							     "count", count(record->unsupported[i].count)));
	for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
		if (record->limits_met[limit])
			json_array_append_new(limits_met, json_string(limit_key(limit)));
	return json_pack("{so so so s{so so}}", "denials", denial_list(&record->denials), "unsupported",
			 unsupported, "limits_met", limits_met, "dropped", "denials",
			 count(record->denials.dropped), "audit", count(record->audit.outlet.dropped));
}

json_t *result_to_json(const struct run *run, const char *changes)
{
	json_t *parts[] = {result_ending_to_json(run), consumption_of(&run->oversight),
			   setting_of(run, changes), findings_of(&run->oversight.record)};
	json_t *result = json_pack("{si}", "version", 1);
	bool failed = false;
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		failed |= json_object_update_new(result, parts[i]) < 0;
	if (!failed)
		return result;
	json_decref(result);
	return NULL;
}
