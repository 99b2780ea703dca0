#include "run/record/explain.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "policy/path.h"
#include "run/resolve/walk.h"

static bool host_has(const char *path)
{
	struct statx status;
	return statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_STATX_DONT_SYNC, 0,
		     &status) == 0;
}

// Where the sandbox has something of its own, such as /proc, the host's path is of no help.
static bool could_be_granted(const struct policy *policy, const char *path)
{
	const struct view_entry *entry = view_find(&policy->workload.view, path);
	return !entry || entry->kind == VIEW_SCRATCH;
}

// A colon would make the flag grant another path, at a place of the workload's choice.
static void suggest_grant(const char *flag, const char *host, const char *at, struct explanation *out)
{
	if (strchr(host, ':') || strchr(at, ':') || strcmp(host, "/") == 0)
		return;
	bool moves = strcmp(host, at) != 0;
	snprintf(out->fix, sizeof out->fix, "%s %s%s%s", flag, host, moves ? ":" : "", moves ? at : "");
}

// Making, removing or moving a name takes a grant of its folder.
static void explain_write(const struct policy *policy, char *path, bool changes_name, struct explanation *out)
{
	char host[PATH_MAX];
	view_host_path(policy, path, out->target);
	const char *granted = changes_name ? dirname(path) : path;
	if (view_host_path(policy, granted, host))
		suggest_grant("--write", host, granted, out);
	else if (could_be_granted(policy, granted) && host_has(granted))
		suggest_grant("--write", granted, granted, out);
}

// A new file counts if the host has the folder for it.
static bool explain_miss(const struct policy *policy, char *path, bool writes, struct explanation *out)
{
	if (!could_be_granted(policy, path))
		return false;
	if (!host_has(path)) {
		path = dirname(path);
		const struct view *view = &policy->workload.view;
		const struct view_entry *entry = view_find(view, path);
		if (!writes || view_leads_through(view, path) || (entry && strcmp(entry->at, path) == 0) ||
		    !host_has(path))
			return false;
	}
	suggest_grant(writes ? "--write" : "--read", path, path, out);
	return true;
}

static void explain_host(const char *target, struct explanation *out)
{
	struct host_rule rule;
	if (!host_rule_parse(target, &rule) && !strpbrk(target, "*/ @"))
		snprintf(out->fix, sizeof out->fix, "--allow %s", target);
}

bool explain_report(const struct policy *policy, struct report *report, struct explanation *storage)
{
	bool writes = strcmp(report->op, "write") == 0;
	storage->fix[0] = '\0';
	report->fix = storage->fix;
	if (report->kind == REPORT_DENY && !writes) {
		report->rule = "network.allow";
		explain_host(report->target, storage);
		return true;
	}
	report->rule = writes ? "files.write" : "files.read";
	SCOPED_MEM char *path = path_clean("/", report->target);
	if (!path || strlen(path) >= PATH_MAX)
		return report->kind == REPORT_DENY;
	snprintf(storage->target, sizeof storage->target, "%s", path);
	report->target = storage->target;
	if (report->kind == REPORT_MISS)
		return explain_miss(policy, path, writes, storage);
	explain_write(policy, path, report->value, storage);
	return true;
}
