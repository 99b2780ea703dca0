#include "run/changes/selection.h"

#include <string.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "policy/path.h"
#include "run/changes/protection.h"

// Gives how many changes lie at or below the path.
static long select_below(struct change_set *set, const char *folder, const char *name)
{
	SCOPED_MEM char *path = path_clean(folder, name);
	if (!path)
		return -ENOMEM;
	bool names_protected = protection_covers(set, path);
	long found = 0;
	changes_for_each(change, set)
	{
		const char *rest = path_below(change->path, path);
		found += rest != NULL;
		change->is_selected |= rest && (!*rest || names_protected || !change->is_protected);
	}
	return found;
}

// As in the patch, a name may start from the root of a grant, as long as only one has it.
static int select_name(struct change_set *set, const char *name, const char *folder, struct failure *failure)
{
	long found = folder || name[0] == '/' ? select_below(set, folder, name) : 0;
	if (found != 0)
		return found < 0 ? out_of_memory(failure) : 0;
	list_for_each(grant, &set->grants, struct replayed_grant, node) {
		SCOPED_MEM char *root = path_clean(grant->path, grant->is_folder ? "." : "..");
		long here = root ? select_below(set, root, name) : -ENOMEM;
		if (here < 0)
			return out_of_memory(failure);
		if (here > 0 && found > 0)
			return refuse(failure, "%s has changes in more than one grant; give its whole path",
				      escaped(name).text);
		found += here;
	}
	// An apply that was cut short may have landed it.
	if (found == 0 && !set->is_resuming)
		return refuse(failure, "there is no change to %s; `sentryrun changes diff --stat` lists them",
			      escaped(name).text);
	return 0;
}

// A file needs its folders, and a folder can go only when it is empty.
static void settle_dependencies(struct change_set *set)
{
	for (size_t i = set->count; i-- > 0;) {
		const struct change *change = &set->changes[i];
		struct change *parent = change_parent(set, change);
		if (parent && S_ISDIR(parent->after.mode))
			parent->is_selected |=
				change->is_selected && (!parent->is_protected || !parent->current.mode ||
							S_ISDIR(parent->current.mode));
		else if (parent)
			parent->is_selected &= change->is_selected;
	}
	changes_for_each(change, set)
	{
		const struct change *parent = change_parent(set, change);
		if (parent && !parent->is_selected && S_ISDIR(parent->after.mode))
			change->is_selected = false;
	}
}

int selection_make(struct change_set *set, char *const *names, const char *folder, struct failure *failure)
{
	changes_for_each(change, set) change->is_selected = !names[0] && !change->is_protected;
	for (; *names && set->count > 0; names++) {
		int error = **names ? select_name(set, *names, folder, failure)
				    : refuse(failure, "a path is empty");
		if (error < 0)
			return error;
	}
	settle_dependencies(set);
	return 0;
}
