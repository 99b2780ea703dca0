#include "run/oci/held.h"

#include <string.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "base/log.h"
#include "policy/path.h"
#include "run/changes/change_set.h"

#define DROPPED "held and dropped: "
#define MAX_NAMED 20

// Where the deepest writable mount shows a host path, or NULL.
static char *name_inside(const struct policy *policy, const char *path)
{
	const struct view *view = &policy->workload.view;
	const char *at = NULL, *deepest = NULL;
	for (const struct view_entry *entry = view->entries; entry < view->entries + view->count; entry++) {
		if (entry->kind != VIEW_GRANT || !entry->writable)
			continue;
		const char *rest = path_below(path, policy->files.grants[entry->grant].path);
		if (rest && (!deepest || rest > deepest)) {
			at = entry->at;
			deepest = rest;
		}
	}
	return at ? path_clean(at, deepest) : NULL;
}

// One that had to be made in a protected folder is held too, and is not the workload's doing.
static bool is_mount_point(const struct view *view, const struct change *change, const char *name)
{
	return !change->before.mode && strcmp(view_find(view, name)->at, name) == 0;
}

void held_report(const struct policy *policy)
{
	struct failure failure;
	SCOPED_CHANGE_SET struct change_set set = NO_CHANGE_SET;
	if (!policy->files.changes)
		return;
	if (change_set_open(&set, policy->files.changes, &failure) < 0 ||
	    change_set_compare(&set, true, &failure) < 0) {
		log_error("any held changes are dropped, and cannot be named: %s", failure.text);
		return;
	}
	size_t count = 0;
	for (size_t i = 0; i < set.count; i++) {
		const struct change *change = &set.changes[i];
		// A folder is told by what lies in it.
		if (i + 1 < set.count && path_below(change[1].path, change->path))
			continue;
		SCOPED_MEM char *name = name_inside(policy, change->path);
		if (name && is_mount_point(&policy->workload.view, change, name))
			continue;
		if (++count <= MAX_NAMED)
			log_error(DROPPED "%s", escaped(name ? name : change_name(change)).text);
	}
	if (count > MAX_NAMED)
		log_error(DROPPED "%zu more", count - MAX_NAMED);
}
