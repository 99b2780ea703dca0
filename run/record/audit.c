#include "run/record/audit.h"

#include <string.h>
#include <sys/random.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/clock.h"

// When half are taken the table starts over, and a file may then be logged a second time.
#define WRITTEN_SLOTS (256 * KIB)

static void add_line(const char *event, const struct actor *actor, json_t *fields, struct buffer *out)
{
	json_t *record = json_pack("{so ss si so}", "time", json_time_now(), "event", event, "pid",
				   actor->pid, "process", json_escaped(actor->name));
	out->failed |= json_object_update(record, fields) < 0;
	json_decref(fields);
	json_add_line(record, out);
}

void audit_add(struct audit *audit, const char *event, const struct actor *actor, json_t *fields,
	       enum urgency urgency)
{
	static const struct actor supervisor = {0, "sentryrun"};
	SCOPED_BUFFER struct buffer lines = {0};
	uint64_t dropped = audit->outlet.dropped;
	if (dropped > audit->dropped_and_told)
		add_line("dropped", &supervisor,
			 json_pack("{sI}", "count", (json_int_t)(dropped - audit->dropped_and_told)), &lines);
	add_line(event, actor ? actor : &supervisor, fields, &lines);
	if (outlet_add(&audit->outlet, &lines, urgency))
		audit->dropped_and_told = dropped;
}

// The seed keeps a workload from choosing a name that passes for another.
static bool is_first_change(struct audit *audit, const char *path)
{
	if (!audit->written || audit->written_count == WRITTEN_SLOTS / 2) {
		mem_free(audit->written);
		audit->written = mem_alloc_array(WRITTEN_SLOTS, sizeof *audit->written);
		audit->written_count = 0;
		if (!audit->written || getrandom(&audit->seed, sizeof audit->seed, 0) < 0)
			return true;
	}
	uint64_t hash = hash_bytes(path, strlen(path), audit->seed) | UINT64_C(1) << 63;
	size_t slot = hash % WRITTEN_SLOTS;
	while (audit->written[slot] && audit->written[slot] != hash)
		slot = (slot + 1) % WRITTEN_SLOTS;
	if (audit->written[slot])
		return false;
	audit->written[slot] = hash;
	audit->written_count++;
	return true;
}

static json_t *argument_list(const char *joined)
{
	json_t *list = json_array();
	while (*joined) {
		size_t length = strcspn(joined, REPORT_ARGUMENT_END);
		SCOPED_MEM char *argument = mem_strndup(joined, length);
		json_array_append_new(list, argument ? json_escaped(argument) : NULL);
		joined += length + (joined[length] != '\0');
	}
	return list;
}

static json_t *exit_fields(int status)
{
	if (WIFSIGNALED(status))
		return json_pack("{sn si}", "exit_code", "signal", WTERMSIG(status));
	return json_pack("{si sn}", "exit_code", WEXITSTATUS(status), "signal");
}

// The event's name, and the names that the report's texts get in it; NULL for those that it leaves out.
static const struct layout {
	const char *event, *op, *target, *detail, *rule;
} layouts[REPORT_KIND_COUNT] = {
	[REPORT_DENY] = {"deny", "op", "target", NULL, "rule"},
	[REPORT_MISS] = {"deny", "op", "target", NULL, "rule"},
	[REPORT_WRITE] = {"write", "op", "target", NULL, NULL},
	[REPORT_HOLD] = {"hold", "op", "target", NULL, "rule"},
	[REPORT_RESOLVE] = {"resolve", NULL, "target", NULL, NULL},
	[REPORT_CONNECT] = {"connect", NULL, "target", "address", NULL},
	[REPORT_REQUEST] = {"request", "method", "target", "path", NULL},
	[REPORT_SECRET] = {"secret", NULL, "target", "name", NULL},
	[REPORT_EXEC] = {"exec", NULL, "target", NULL, NULL},
	[REPORT_EXIT] = {"exit", NULL, NULL, NULL, NULL},
};

static void set_text(json_t *fields, const char *name, const char *text)
{
	if (name)
		json_object_set_new(fields, name, json_escaped(text));
}

void audit_add_report(struct audit *audit, const struct report *report, enum urgency urgency)
{
	const struct layout *layout = &layouts[report->kind];
	if (!audit->outlet.is_open || !layout->event ||
	    ((report->kind == REPORT_WRITE || report->kind == REPORT_HOLD) &&
	     !is_first_change(audit, report->target)))
		return;
	json_t *fields = report->kind == REPORT_EXIT ? exit_fields((int)report->value) : json_object();
	set_text(fields, layout->op, report->op);
	set_text(fields, layout->target, report->target);
	set_text(fields, layout->detail, report->detail);
	set_text(fields, layout->rule, report->rule);
	if (report->kind == REPORT_DENY || report->kind == REPORT_MISS)
		json_object_set_new(fields, "fix", json_fix(report->op, report->fix));
	if (report->kind == REPORT_MISS)
		json_object_set_new(fields, "miss", json_true());
	if (report->kind == REPORT_EXEC)
		json_object_set_new(fields, "arguments", argument_list(report->detail));
	audit_add(audit, layout->event, report->actor, fields, urgency);
}

void audit_close(struct audit *audit)
{
	outlet_close(&audit->outlet);
	mem_free(TAKE(audit->written));
}
