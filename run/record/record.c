#include "run/record/record.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "base/host.h"
#include "run/record/explain.h"

#define REPORTS_PER_POLL 64
// At the end of a failed run at a terminal, when --denials does not say.
#define FEW_DENIALS 5
#define MAX_DENIALS_SHOWN 100

#define DENIAL_KINDS (REPORT_BIT(REPORT_DENY) | REPORT_BIT(REPORT_MISS))

static bool shows_at_end(const struct settings *settings)
{
	return settings->denials == DENIALS_END ||
	       (settings->denials == DENIALS_IF_FAILED && !settings->quiet && isatty(STDERR_FILENO));
}

static struct report_wishes choose_wishes(const struct settings *settings, bool for_result)
{
	struct report_wishes wishes = {REPORT_BIT(REPORT_LIMIT) | REPORT_BIT(REPORT_ACTIVE), 0};
	if (settings->kills_on_deny)
		wishes.wanted |= wishes.fatal = REPORT_BIT(REPORT_DENY);
	if (for_result || settings->denials == DENIALS_LIVE || settings->files.learn ||
	    settings->denials == DENIALS_BY_COMMAND || shows_at_end(settings))
		wishes.wanted |= DENIAL_KINDS;
	if (for_result)
		wishes.wanted |= REPORT_BIT(REPORT_UNSUPPORTED) | REPORT_BIT(REPORT_FAILURE);
	if (settings->audit_path)
		wishes.wanted |= REPORT_BIT(REPORT_KIND_COUNT) - 1;
	return wishes;
}

int record_open(struct record *record, const struct settings *settings, const struct policy *policy,
		bool for_result, struct failure *failure)
{
	record->settings = settings;
	record->policy = policy;
	record->wishes = choose_wishes(settings, for_result);
	int events = (int)host_result(epoll_create1(EPOLL_CLOEXEC));
	record->inbox = events < 0 ? NULL : inbox_create(events);
	if (!record->inbox)
		return refuse(failure, "cannot start the sandbox: %s",
			      strerror(events < 0 ? -events : ENOMEM));
	int error = settings->audit_path
			    ? outlet_open_path(&record->audit.outlet, settings->audit_path, events)
			    : 0;
	if (error < 0)
		return refuse(failure, "--audit: cannot write to %s: %s", escaped(settings->audit_path).text,
			      error == -ELOOP ? "it is a symlink; name the file itself" : strerror(-error));
	if (settings->denials == DENIALS_LIVE &&
	    (error = outlet_open_descriptor(&record->live, STDERR_FILENO, events)) < 0)
		return refuse(failure, "--denials live: cannot write to stderr: %s", strerror(-error));
	return 0;
}

int record_connect(struct record *record, enum helper helper)
{
	return inbox_connect(record->inbox, helper, record->wishes);
}

int record_descriptor(const struct record *record)
{
	return record->inbox->events;
}

static void add_denial_line(const struct denial *denial, struct buffer *out)
{
	buffer_add_text(out, "sentryrun: ");
	denial_describe(denial, out);
	buffer_add_text(out, "\n");
}

static void add_limit_line(const struct record *record, enum limit limit, struct buffer *out)
{
	buffer_printf(out, "sentryrun: the limit %s of %s was reached; raise it with %s\n", limit_key(limit),
		      limit_text(&record->policy->workload.limits, limit).text, limit_flag(limit));
}

// The others end the run, which is told anyway.
static bool gives_errno(enum limit limit)
{
	return limit == LIMIT_PROCESSES || limit == LIMIT_OPEN_FILES || limit == LIMIT_DISK;
}

void record_limit(struct record *record, enum limit limit, const struct actor *actor)
{
	if (record->limits_met[limit])
		return;
	record->limits_met[limit] = true;
	if (record->audit.outlet.is_open)
		audit_add(&record->audit, "limit", actor,
			  json_pack("{ss ss}", "limit", limit_key(limit), "value",
				    limit_text(&record->policy->workload.limits, limit).text),
			  URGENCY_LAST_WORDS);
	SCOPED_BUFFER struct buffer line = {0};
	add_limit_line(record, limit, &line);
	if (gives_errno(limit))
		outlet_add(&record->live, &line, URGENCY_HIGH);
}

// Gives whether it is news for the audit log: a miss is logged only once.
static bool take_denial(struct record *record, const struct report *report)
{
	bool is_first;
	const struct denial *denial = denials_add(&record->denials, report, &is_first);
	if (is_first && record->live.is_open &&
	    (!denial->is_miss || record->live_misses++ < MAX_DENIALS_SHOWN)) {
		SCOPED_BUFFER struct buffer line = {0};
		add_denial_line(denial, &line);
		outlet_add(&record->live, &line, denial->is_miss ? URGENCY_LOW : URGENCY_HIGH);
	}
	return report->kind == REPORT_DENY || is_first || !denial;
}

static void take_unsupported(struct record *record, const struct report *report)
{
	struct unsupported_call *call = record->unsupported, *end = call + record->unsupported_count;
	while (call < end && strncmp(call->name, report->target, sizeof call->name - 1) != 0)
		call++;
	if (call == record->unsupported + RECORD_MAX_UNSUPPORTED)
		return;
	record->unsupported_count += call == end;
	snprintf(call->name, sizeof call->name, "%s", report->target);
	call->count += (uint32_t)report->value;
}

static void take_limit(struct record *record, const struct report *report, struct record_news *news)
{
	if (report->value < 0 || report->value >= LIMIT_COUNT)
		return;
	record_limit(record, (enum limit)report->value, report->actor);
	if (!gives_errno((enum limit)report->value))
		news->exceeded = (enum limit)report->value;
}

static void take_report(struct record *record, enum helper sender, struct report report,
			struct record_news *news)
{
	struct explanation explanation;
	bool is_news = true;
	switch (report.kind) {
	case REPORT_DENY:
	case REPORT_MISS:
		news->is_denied |= (record->wishes.fatal & REPORT_BIT(report.kind)) != 0;
		is_news = (sender != SENTRY || explain_report(record->policy, &report, &explanation)) &&
			  take_denial(record, &report);
		break;
	case REPORT_UNSUPPORTED:
		take_unsupported(record, &report);
		break;
	case REPORT_LIMIT:
		take_limit(record, &report, news);
		break;
	case REPORT_ACTIVE:
		news->is_active = true;
		break;
	case REPORT_FAILURE:
		if (!record->helper_failure.text[0])
			failure_set(&record->helper_failure, "%s", report.detail);
		break;
	default:
		is_news = report.kind != REPORT_KIND_COUNT;
	}
	// What a gofer saw goes before what the Sentry says.
	if (is_news)
		audit_add_report(&record->audit, &report, sender == SENTRY ? URGENCY_LOW : URGENCY_HIGH);
}

struct record_news record_poll(struct record *record)
{
	struct record_news news = {.exceeded = LIMIT_COUNT, .has_more = record->inbox};
	enum helper sender;
	struct report report;
	for (int i = 0; news.has_more && i < REPORTS_PER_POLL; i++)
		if ((news.has_more = inbox_take(record->inbox, &sender, &report)))
			take_report(record, sender, report, &news);
	outlet_flush(&record->audit.outlet);
	outlet_flush(&record->live);
	return news;
}

static void add_summary(const struct record *record, size_t most, struct buffer *out)
{
	for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
		if (record->limits_met[limit] && gives_errno(limit))
			add_limit_line(record, limit, out);
	const struct denials *denials = &record->denials;
	size_t shown = 0;
	for (const struct denial *denial = NULL; shown < most && (denial = denials_next(denials, denial));
	     shown++)
		add_denial_line(denial, out);
	uint64_t rest = denials->index.count - shown + denials->dropped;
	if (rest)
		buffer_printf(out, "sentryrun: and %" PRIu64 " more; --result FILE lists them\n", rest);
}

void record_describe_since(const struct record *record, uint64_t added, struct buffer *out)
{
	const struct denial *denial = NULL;
	for (size_t shown = 0; shown < FEW_DENIALS && (denial = denials_next(&record->denials, denial));) {
		if (denial->latest <= added)
			continue;
		add_denial_line(denial, out);
		shown++;
	}
}

void record_conclude(struct record *record, bool has_failed)
{
	bool is_asked_for = record->inbox && record->settings->denials == DENIALS_END;
	SCOPED_BUFFER struct buffer summary = {0};
	if (is_asked_for || (record->inbox && has_failed && shows_at_end(record->settings)))
		add_summary(record, is_asked_for ? MAX_DENIALS_SHOWN : FEW_DENIALS, &summary);
	if (summary.length &&
	    outlet_open_descriptor(&record->live, STDERR_FILENO, record->inbox->events) == 0)
		outlet_add(&record->live, &summary, URGENCY_HIGH);
	outlet_close(&record->live);
}

void record_free(struct record *record)
{
	outlet_close(&record->live);
	audit_close(&record->audit);
	inbox_free(TAKE(record->inbox));
	denials_free(&record->denials);
}
