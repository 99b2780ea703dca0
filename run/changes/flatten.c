#include "run/changes/flatten.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/array.h"
#include "base/escape.h"
#include "policy/file_rules.h"
#include "policy/path.h"
#include "run/changes/disk.h"
#include "run/changes/store.h"

#define MAX_CHANGES (4 * (size_t)CHANGES_MAX_ENTRIES)
#define MAX_PATH_LENGTH (64 * KIB)
#define USUAL_FOLDER_MODE (S_IFDIR | 0755)

// A path that is still to be looked at.
struct visit {
	char *path;
	char *place; // the host path that shows there unless the entry says otherwise; NULL for nothing
	const struct entry *entry; // or NULL
	bool was_moved_away;       // it lies in something that the run moved whole, and so never looked at
};

// A host file with several names, and the object that it became, or 0.
struct linked_file {
	struct host_stamp stamp;
	uint64_t object;
};

struct flattener {
	struct change_set *set;
	const struct replayed_grant *grant;
	struct strings origins; // sorted
	struct visit *visits;
	size_t visit_count;
	struct linked_file *linked;
	size_t linked_count;
	bool seeks_links; // so it looks at the whole grant
};

static char *join(const char *folder, const char *name)
{
	return mem_printf("%s%s%s", folder, folder[1] && *name ? "/" : "", name);
}

static int compare_texts(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

static int compare_inodes(const void *first, const void *second)
{
	const struct linked_file *a = first, *b = second;
	return (a->stamp.inode > b->stamp.inode) - (a->stamp.inode < b->stamp.inode);
}

static const struct linked_file *find_linked(const struct flattener *flattener,
					     const struct host_stamp *stamp)
{
	if (!flattener->seeks_links || S_ISDIR(stamp->mode) || stamp->links < 2)
		return NULL;
	const struct linked_file *found = bsearch(&(struct linked_file){*stamp, 0}, flattener->linked,
						  flattener->linked_count, sizeof(*found), compare_inodes);
	return found && stamps_are_equal(&found->stamp, stamp) ? found : NULL;
}

static int note_linked(struct flattener *flattener, const struct host_stamp *stamp, uint64_t object)
{
	if (flattener->seeks_links || !flattener->grant->is_staged || S_ISDIR(stamp->mode) ||
	    stamp->links < 2)
		return 0;
	return array_append(flattener->linked, flattener->linked_count,
			    ((struct linked_file){*stamp, object}));
}

static int push_child(struct flattener *flattener, const struct visit *parent, const char *place,
		      const char *name)
{
	const struct entry *entry =
		parent->entry ? entry_child(&flattener->grant->entries, parent->entry, name, strlen(name))
			      : NULL;
	struct visit visit = {join(parent->path, name), NULL, entry, parent->was_moved_away};
	bool has_origin = entry && entry->origin;
	if (has_origin || place)
		visit.place = has_origin ? join(flattener->grant->path, entry->origin) : join(place, name);
	if (visit.path && (visit.place || !(has_origin || place)) &&
	    array_append(flattener->visits, flattener->visit_count, visit) == 0)
		return 0;
	mem_free(visit.path);
	mem_free(visit.place);
	return -ENOMEM;
}

// Visits each name that the entry, the folder at `place` or the folder that is `replaced` has.
static int push_children(struct flattener *flattener, const struct visit *visit, const char *place,
			 bool is_replaced)
{
	SCOPED_STRINGS struct strings names = {0};
	bool is_in_place = place && strcmp(place, visit->path) == 0;
	int error = is_replaced && !is_in_place ? disk_list(AT_FDCWD, visit->path, &names) : 0;
	if (error == 0 && place && (!is_in_place || flattener->seeks_links))
		error = disk_list(AT_FDCWD, place, &names);
	if (error < 0 && !is_in_place)
		return error;
	if (visit->entry)
		list_for_each(child, &visit->entry->children, struct entry, sibling)
			if (strings_add(&names, child->name) < 0)
				return -ENOMEM;
	strings_sort_unique(&names);
	for (size_t i = 0; i < names.count; i++)
		if (!change_set_is_draft(flattener->set, names.items[i]) &&
		    push_child(flattener, visit, place, names.items[i]) < 0)
			return -ENOMEM;
	return 0;
}

static bool is_plain_kind(uint32_t mode)
{
	return S_ISREG(mode) || S_ISDIR(mode) || S_ISLNK(mode);
}

// The run could move no denied file, so the host has put it there since.
static bool is_denied(const struct flattener *flattener, const char *path, uint32_t mode)
{
	return file_rule_denying(&flattener->set->rules, path, !S_ISREG(mode)).text;
}

// What the host has at the visit's place is what the run left at its path.
static int find_on_host(struct flattener *flattener, const struct visit *visit, struct change *change)
{
	int error = disk_stamp(AT_FDCWD, visit->place, &change->after);
	const struct linked_file *linked = find_linked(flattener, &change->after);
	if (error < 0 || (linked && linked->object)) {
		change->object = linked ? linked->object : 0;
		return error;
	}
	change->is_conflict =
		!is_plain_kind(change->after.mode) || is_denied(flattener, visit->place, change->after.mode);
	if (change->is_conflict)
		change->after = (struct host_stamp){0};
	change->origin = mem_strdup(visit->place);
	return change->origin ? note_linked(flattener, &change->after, 0) : -ENOMEM;
}

static int find_after(struct flattener *flattener, const struct visit *visit, struct change *change)
{
	enum entry_kind kind = visit->entry ? visit->entry->kind : ENTRY_KEPT;
	change->object = visit->entry ? visit->entry->object : 0;
	int error = kind == ENTRY_KEPT && visit->place ? find_on_host(flattener, visit, change) : 0;
	if (error == 0 && change->object)
		error = store_stamp(flattener->set, change->object, &change->after);
	if (error == 0 && change->object &&
	    (!is_plain_kind(change->after.mode) || (kind == ENTRY_MERGED && !S_ISDIR(change->after.mode))))
		return -EPROTO;
	// No set-id bit reaches the host, but a folder keeps the one that it has there.
	change->after.mode &= ~(uint32_t)(S_ISUID | S_ISGID);
	if (S_ISDIR(change->after.mode) && S_ISDIR(change->current.mode))
		change->after.mode |= change->current.mode & S_ISGID;
	bool is_root = strcmp(visit->path, flattener->grant->path) == 0;
	bool keeps_kind =
		flattener->grant->is_folder ? S_ISDIR(change->after.mode) : S_ISREG(change->after.mode);
	return error == 0 && is_root && !keeps_kind ? -EPROTO : error;
}

static int find_before(struct flattener *flattener, const struct visit *visit, struct change *change)
{
	const struct host_stamp *seen =
		replay_stamp(flattener->grant, path_below(visit->path, flattener->grant->path));
	if (seen) {
		change->before = *seen;
		return seen->object ? note_linked(flattener, seen, seen->object) : 0;
	}
	bool is_in_place = visit->place && strcmp(visit->place, visit->path) == 0 &&
			   (!visit->entry || visit->entry->kind == ENTRY_KEPT);
	bool is_older = S_ISDIR(change->current.mode) || change->current.changed <= flattener->set->written;
	if (is_in_place ||
	    (visit->was_moved_away && is_older && !is_denied(flattener, visit->path, change->current.mode)))
		change->before = change->current;
	return 0;
}

static int add_change(struct flattener *flattener, const struct visit *visit, struct change *change)
{
	struct change_set *set = flattener->set;
	if (set->count == MAX_CHANGES)
		return -E2BIG;
	change->path = mem_strdup(visit->path);
	if (!change->path || array_append(set->changes, set->count, *change) < 0)
		return -ENOMEM;
	set->needs_new_journal |= change->origin || flattener->seeks_links;
	*change = (struct change){0};
	return 0;
}

// A folder that merely leads to changes is made again if the host has removed it.
static int visit_kept_folder(struct flattener *flattener, const struct visit *visit, struct change *change)
{
	if (S_ISDIR(change->current.mode) || !visit->entry || list_is_empty(&visit->entry->children))
		return S_ISDIR(change->current.mode) ? push_children(flattener, visit, visit->place, false)
						     : 0;
	if (!visit->entry->parent)
		return -ENOENT;
	change->after.mode = USUAL_FOLDER_MODE;
	change->is_only_path = true;
	int error = push_children(flattener, visit, visit->place, false);
	return error < 0 ? error : add_change(flattener, visit, change);
}

static int visit_changed_path(struct flattener *flattener, const struct visit *visit, struct change *change)
{
	int error = find_after(flattener, visit, change);
	if (error == 0)
		error = find_before(flattener, visit, change);
	if (error < 0)
		return error;
	bool is_folder = S_ISDIR(change->after.mode);
	bool shows_place = is_folder && (!visit->entry || visit->entry->kind != ENTRY_STORED);
	// A folder that is closed to its owner gets that mode last, when all in it has landed.
	bool has_landed = flattener->set->is_resuming && is_folder &&
			  change->current.mode == change->after.mode && !(change->after.mode & S_IXUSR);
	struct visit parent = *visit;
	parent.entry = is_folder ? visit->entry : NULL;
	if (!has_landed)
		error = push_children(flattener, &parent, shows_place ? visit->place : NULL,
				      S_ISDIR(change->before.mode) && S_ISDIR(change->current.mode));
	return error < 0 ? error : add_change(flattener, visit, change);
}

static int visit_path(struct flattener *flattener, struct visit *visit)
{
	if (strlen(visit->path) > MAX_PATH_LENGTH)
		return -ENAMETOOLONG;
	const struct strings *origins = &flattener->origins;
	visit->was_moved_away |= origins->count && bsearch(&visit->path, origins->items, origins->count,
							   sizeof(char *), compare_texts);
	__attribute__((cleanup(change_free))) struct change change = {.grant = flattener->grant};
	int error = disk_stamp(AT_FDCWD, visit->path, &change.current);
	bool is_kept = (!visit->entry || visit->entry->kind == ENTRY_KEPT) && visit->place &&
		       strcmp(visit->place, visit->path) == 0;
	if (error < 0)
		return is_kept && !visit->entry ? 0 : error;
	return is_kept && !find_linked(flattener, &change.current)
		       ? visit_kept_folder(flattener, visit, &change)
		       : visit_changed_path(flattener, visit, &change);
}

static int visit_all(struct flattener *flattener, struct failure *failure)
{
	const struct replayed_grant *grant = flattener->grant;
	struct visit root = {mem_strdup(grant->path), mem_strdup(grant->path), &grant->entries.root, false};
	int error = root.path && root.place ? 0 : out_of_memory(failure);
	for (struct visit visit = root;; visit = flattener->visits[--flattener->visit_count]) {
		if (error == 0 && (error = visit_path(flattener, &visit)) < 0)
			failure_set(failure, "cannot tell what becomes of %s: %s", escaped(visit.path).text,
				    error == -EPROTO ? "the change folder is damaged" : strerror(-error));
		mem_free(visit.path);
		mem_free(visit.place);
		if (flattener->visit_count == 0)
			return error;
	}
}

// The journal knows a file with several names only by those that the run used. Finding the others takes a
// look at the whole grant.
static int visit_again_for_links(struct flattener *flattener, size_t first_change, struct failure *failure)
{
	while (flattener->set->count > first_change)
		change_free(&flattener->set->changes[--flattener->set->count]);
	qsort(flattener->linked, flattener->linked_count, sizeof(*flattener->linked), compare_inodes);
	size_t kept = 1;
	for (size_t i = 1; i < flattener->linked_count; i++) {
		struct linked_file *last = &flattener->linked[kept - 1];
		if (compare_inodes(last, &flattener->linked[i]) != 0)
			flattener->linked[kept++] = flattener->linked[i];
		else if (!last->object)
			*last = flattener->linked[i];
	}
	flattener->linked_count = kept;
	flattener->seeks_links = true;
	return visit_all(flattener, failure);
}

int flatten_grant(struct change_set *set, const struct replayed_grant *grant, struct failure *failure)
{
	struct flattener flattener = {.set = set, .grant = grant};
	const struct entry *root = &grant->entries.root;
	int error = 0;
	for (const struct entry *entry = root; error == 0 && entry; entry = entry_next(root, entry))
		if (entry->origin && strings_adopt(&flattener.origins, join(grant->path, entry->origin)) < 0)
			error = out_of_memory(failure);
	strings_sort_unique(&flattener.origins);

	size_t first_change = set->count;
	if (error == 0)
		error = visit_all(&flattener, failure);
	if (error == 0 && flattener.linked_count > 0)
		error = visit_again_for_links(&flattener, first_change, failure);
	strings_free(&flattener.origins);
	mem_free(flattener.visits);
	mem_free(flattener.linked);
	return error;
}
