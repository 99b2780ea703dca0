#include "run/supervisor/oversight.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "base/log.h"
#include "policy/variables.h"
#include "run/learn/learn.h"
#include "run/supervisor/result.h"
#include "run/supervisor/run.h"
#include "syscalls/fault_injection.h"

static bool wants_result(const struct run *run)
{
	return run->result || run->settings.result_path;
}

static void log_start(struct run *run)
{
	json_t *command = json_array();
	for (size_t i = 0; i < run->job.command.count; i++)
		json_array_append_new(command, json_escaped(run->job.command.items[i]));
	audit_add(&run->oversight.record.audit, "start", NULL, json_pack("{so}", "command", command),
		  URGENCY_HIGH);
}

int oversight_open(struct run *run, struct failure *failure)
{
	struct oversight *oversight = &run->oversight;
	const char *path = run->settings.result_path;
	int error = path ? whole_file_open(&oversight->result_file, path) : 0;
	if (error < 0)
		return refuse(failure, "--result: cannot write to %s: %s", escaped(path).text,
			      strerror(-error));
	error = record_open(&oversight->record, &run->settings, &run->policy, wants_result(run), failure);
	if (oversight->record.audit.outlet.is_open)
		log_start(run);
	return error;
}

int oversight_start(struct run *run, struct failure *failure)
{
	const char *failing = variables_get(run->caller->environment, FAULT_INJECTION_VARIABLE);
	if (FAULTS_CAN_BE_INJECTED && failing)
		run->job.options.failing_allocation = strtoull(failing, NULL, 10);
	int error = learn_open(&run->settings, &run->oversight.learned_file, failure);
	if (error < 0)
		return error;
	// A container is in the cgroup that its engine chose.
	const char *cgroup = run->settings.container
				     ? CGROUP_NONE
				     : variables_get(run->caller->environment, CGROUP_VARIABLE);
	return watchdog_create(run->settings.vm.is_wanted ? &run->vm.host_limits
							  : &run->policy.workload.limits,
			       cgroup, wants_result(run), &run->oversight.watchdog, failure);
}

int oversight_watch(struct run *run, struct failure *failure)
{
	int error = run_watch(run, watchdog_descriptor(run->oversight.watchdog));
	if (error == 0)
		error = run_watch(run, record_descriptor(&run->oversight.record));
	return error < 0 ? refuse(failure, "cannot watch the sandbox: %s", strerror(-error)) : 0;
}

static void end_at_limit(struct run *run, enum limit limit)
{
	if (limit == LIMIT_COUNT || run_has_ended(run))
		return;
	bool is_time = limit == LIMIT_TIMEOUT || limit == LIMIT_CPU_TIME;
	struct outcome outcome = {OUTCOME_LIMIT, is_time ? EXIT_OUT_OF_TIME : EXIT_KILLED,
				  .limit = limit_key(limit)};
	failure_set(&outcome.message, "the run was ended at its limit %s of %s; raise it with %s",
		    limit_key(limit), limit_text(&run->policy.workload.limits, limit).text,
		    limit_flag(limit));
	record_limit(&run->oversight.record, limit, NULL);
	run_end(run, outcome);
}

static void end_at_denial(struct run *run)
{
	SCOPED_BUFFER struct buffer reason = {0};
	const struct denial *first = denials_next(&run->oversight.record.denials, NULL);
	if (first)
		denial_describe(first, &reason);
	struct outcome outcome = {OUTCOME_DENIED, .exit_code = EXIT_KILLED};
	failure_set(&outcome.message, "on_deny ended the run: %s", buffer_text(&reason));
	run_end(run, outcome);
}

void oversight_poll(struct run *run)
{
	struct oversight *oversight = &run->oversight;
	struct record_news news = record_poll(&oversight->record);
	if (news.is_denied)
		end_at_denial(run);
	end_at_limit(run, news.exceeded);
	if (news.is_active)
		watchdog_rouse(oversight->watchdog);

	struct verdict verdict = watchdog_poll(oversight->watchdog);
	end_at_limit(run, verdict.exceeded);
	if (verdict.pace != PACE_UNCHANGED) {
		oversight->is_paced = verdict.pace == PACE_FREEZE;
		sandbox_freeze(run->sandbox, oversight->is_paced || oversight->is_suspended);
	}
	if (verdict.is_idle)
		inbox_await_activity(oversight->record.inbox);
}

void oversight_suspend(struct run *run, bool is_suspended)
{
	run->oversight.is_suspended = is_suspended;
	sandbox_freeze(run->sandbox, is_suspended || run->oversight.is_paced);
}

// The command may end by itself before a fatal report is read, and the host's killing looks like a breakage.
void oversight_stop(struct run *run)
{
	struct oversight *oversight = &run->oversight;
	struct outcome ended = run->outcome;
	if (ended.status != OUTCOME_LIMIT && ended.status != OUTCOME_DENIED)
		run->outcome.status = OUTCOME_PENDING;
	for (struct record_news news = {.has_more = true}; news.has_more;) {
		news = record_poll(&oversight->record);
		if (news.is_denied)
			end_at_denial(run);
		end_at_limit(run, news.exceeded);
	}
	if (watchdog_host_ran_out_of_memory(oversight->watchdog))
		end_at_limit(run, LIMIT_MEMORY);
	run_end(run, ended);
	oversight->consumption = watchdog_total(oversight->watchdog);
}

static void deliver_result(struct run *run, const char *changes)
{
	SCOPED_BUFFER struct buffer line = {0};
	json_add_line(result_to_json(run, changes), &line);
	if (run->result) {
		buffer_add(run->result, buffer_text(&line), line.length);
		run->result->failed |= line.failed;
	}
	struct whole_file *file = &run->oversight.result_file;
	int error = file->is_open ? whole_file_write(file, &line) : 0;
	if (error < 0) {
		log_error("--result: cannot write to %s: %s", escaped(run->settings.result_path).text,
			  strerror(-error));
		run->outcome.exit_code = EXIT_REFUSED;
	}
}

void oversight_finish(struct run *run, const char *changes)
{
	struct oversight *oversight = &run->oversight;
	struct audit *audit = &oversight->record.audit;
	if (audit->outlet.is_open)
		audit_add(audit, "end", NULL, result_ending_to_json(run), URGENCY_LAST_WORDS);
	audit_close(audit);
	if (audit->outlet.dropped)
		log_notice("%llu records of the audit log were dropped: it was full, or not read in time",
			   (unsigned long long)audit->outlet.dropped);
	struct failure failure;
	struct lesson lesson = {&run->settings, run->caller, &run->policy, &oversight->record.denials};
	if (learn_write(&lesson, &oversight->learned_file, &failure) < 0) {
		log_error("%s", failure.text);
		run->outcome.exit_code = EXIT_REFUSED;
	}
	if (wants_result(run))
		deliver_result(run, changes);
	watchdog_free(TAKE(oversight->watchdog));
	record_free(&oversight->record);
}
