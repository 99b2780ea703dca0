// `sentryrun doctor [--json]`. It exits 0 if sandboxes can run here, else 1.
#include <signal.h>
#include <string.h>

#include "base/escape.h"
#include "base/json.h"
#include "run/cli/commands.h"
#include "run/doctor/checks.h"

static const char *const health_names[] = {
	[HEALTH_OK] = "ok", [HEALTH_MISSING] = "missing", [HEALTH_FAILED] = "failed"};

static void print_text(const struct finding *findings, bool can_run, struct buffer *out)
{
	for (const struct finding *finding = findings; finding < findings + FINDING_COUNT; finding++) {
		buffer_printf(out, "%-8s %-12s %s\n", health_names[finding->health], finding->name,
			      finding->detail);
		if (finding->cost)
			buffer_printf(out, "%22scost: %s\n", "", finding->cost);
		if (finding->fix)
			buffer_printf(out, "%22sfix: %s\n", "", finding->fix);
	}
	buffer_printf(out, "\nSandboxes %s run on this host.\n", can_run ? "can" : "cannot");
}

static void print_json(const struct finding *findings, bool can_run, struct buffer *out)
{
	json_t *checks = json_array();
	for (const struct finding *finding = findings; finding < findings + FINDING_COUNT; finding++)
		out->failed |=
			json_array_append_new(checks, json_pack("{ss ss ss ss? ss?}", "name", finding->name,
								"status", health_names[finding->health],
								"detail", finding->detail, "cost",
								finding->cost, "fix", finding->fix)) < 0;
	json_add_line(json_pack("{si sb so}", "version", 1, "ok", can_run, "checks", checks), out);
}

int doctor_command(const struct invocation *invocation)
{
	char *const *words = invocation->words;
	if (asks_for_help(words))
		return help_command(invocation);
	bool as_json = words[0] && strcmp(words[0], "--json") == 0;
	if (words[as_json]) {
		struct failure failure;
		failure_set(&failure, "doctor takes only --json, not %s", escaped(words[as_json]).text);
		return report_failure(&failure);
	}

	// Left ignored by the caller, it would take the trial runs' statuses with it.
	signal(SIGCHLD, SIG_DFL);
	struct finding findings[FINDING_COUNT];
	doctor_examine(invocation->caller, findings);
	bool can_run = true;
	for (size_t i = 0; i < FINDING_COUNT; i++)
		can_run &= findings[i].health != HEALTH_FAILED;
	SCOPED_BUFFER struct buffer text = {0};
	(as_json ? print_json : print_text)(findings, can_run, &text);
	return print_result(&text, !can_run);
}
