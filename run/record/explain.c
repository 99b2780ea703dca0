#include "run/record/explain.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "gofer/wire/purpose.h"
#include "policy/path.h"
#include "run/resolve/walk.h"

static bool host_has(const char *path)
{
	struct statx status;
	return statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_STATX_DONT_SYNC, 0,
		     &status) == 0;
}

static bool host_has_folder(const char *path)
{
	struct statx status;
	return statx(AT_FDCWD, path, AT_NO_AUTOMOUNT | AT_STATX_DONT_SYNC, STATX_TYPE, &status) == 0 &&
	       S_ISDIR(status.stx_mode);
}

// Where the sandbox has something of its own, such as /proc, the host's path is of no help.
static bool could_be_granted(const struct policy *policy, const char *path)
{
	const struct view_entry *entry = view_find(&policy->workload.view, path);
	return !entry || entry->kind == VIEW_SCRATCH || entry->is_home;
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

// A home or a private folder such as /tmp is there on purpose, and no fix replaces it.
static bool explain_missed_name(const struct policy *policy, char *path, struct explanation *out)
{
	const char *folder = dirname(path);
	if (!host_has_folder(folder))
		return false;
	const struct view_entry *entry = view_find(&policy->workload.view, folder);
	if (!entry || strcmp(entry->at, folder) != 0)
		suggest_grant("--write", folder, folder, out);
	return true;
}

// It counts if the call would have found what it needs on the host: the file, or the folder for a new one.
static bool explain_miss(const struct policy *policy, char *path, struct report *report,
			 struct explanation *out)
{
	if (!could_be_granted(policy, path))
		return false;
	enum purpose purpose = purpose_of_word(report->op);
	bool exists = host_has(path);
	if (!exists && purpose != PURPOSE_WRITE && purpose != PURPOSE_MAKE && purpose != PURPOSE_REPLACE)
		return false;
	// To make what is there changes nothing, and `mkdir -p` tries it on every folder on its way.
	bool writes = purpose != PURPOSE_READ && !(purpose == PURPOSE_MAKE && exists);
	report->op = writes ? "write" : "read";
	report->rule = writes ? "files.write" : "files.read";
	if (!exists || purpose == PURPOSE_MOVE || purpose == PURPOSE_REPLACE)
		return explain_missed_name(policy, path, out);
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
	storage->fix[0] = '\0';
	report->fix = storage->fix;
	if (report->kind == REPORT_DENY && strcmp(report->op, "write") != 0) {
		report->rule = "network.allow";
		explain_host(report->target, storage);
		return true;
	}
	report->rule = "files.write";
	SCOPED_MEM char *path = path_clean("/", report->target);
	if (!path || strlen(path) >= PATH_MAX)
		return report->kind == REPORT_DENY;
	snprintf(storage->target, sizeof storage->target, "%s", path);
	report->target = storage->target;
	if (report->kind == REPORT_MISS)
		return explain_miss(policy, path, report, storage);
	explain_write(policy, path, report->value, storage);
	return true;
}
