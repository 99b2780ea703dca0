#include "run/changes/change_set.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "base/host.h"
#include "policy/path.h"
#include "run/changes/content.h"
#include "run/changes/disk.h"
#include "run/changes/flatten.h"
#include "run/changes/protection.h"
#include "run/changes/store.h"

#define NAMES_SHOWN 4

static int read_journal(struct change_set *set)
{
	SCOPED_BUFFER struct buffer journal = {0};
	struct host_stamp stamp;
	int error = disk_stamp(set->folder, CHANGES_JOURNAL, &stamp);
	if (error < 0 || !stamp.mode)
		return error < 0 ? error : store_check_names(set->folder);
	set->written = stamp.modified;
	error = S_ISREG(stamp.mode) ? disk_read(set->folder, CHANGES_JOURNAL, CHANGES_MAX_JOURNAL, &journal)
				    : -EPROTO;
	return error < 0 ? error : replay_journal(cursor_over(journal.data, journal.length), &set->grants);
}

static const char *explain(int error)
{
	if (error == -EPROTONOSUPPORT)
		return "it was written by another version of sentryrun; use that one, or discard it";
	if (error == -ENOTEMPTY)
		return "it is not a change folder";
	return error == -EPROTO ? "it is damaged, or not a change folder" : strerror(-error);
}

int change_set_open(struct change_set *set, const char *path, struct failure *failure)
{
	set->path = mem_strdup(path);
	set->folder = disk_open(AT_FDCWD, path, O_RDONLY | O_DIRECTORY);
	struct host_stamp own = {0}, marker = {0};
	int error = !set->path ? -ENOMEM : set->folder < 0 ? set->folder : disk_stamp(set->folder, "", &own);
	if (error == 0)
		error = disk_stamp(set->folder, CHANGES_APPLYING, &marker);
	if (error == 0)
		error = read_journal(set);
	if (error == 0)
		error = protection_load(set);
	if (error) {
		failure_set(failure, "cannot read %s: %s", escaped(path).text, explain(error));
		return error;
	}
	set->objects = disk_open(set->folder, CHANGES_OBJECTS, O_PATH | O_DIRECTORY);
	set->is_resuming = marker.mode != 0;
	snprintf(set->draft_prefix, sizeof(set->draft_prefix), ".sentryrun-apply-%lx", own.inode);
	return 0;
}

bool change_set_is_draft(const struct change_set *set, const char *name)
{
	size_t length = strlen(set->draft_prefix);
	return strncmp(name, set->draft_prefix, length) == 0 && (!name[length] || name[length] == '-');
}

// The start of a path.
struct path_key {
	const char *text;
	size_t length;
};

// A slash comes before every other byte.
static int rank_of(char byte)
{
	return byte == '/' ? 1 : (uint8_t)byte * 2;
}

static int compare_with_key(const void *wanted, const void *change)
{
	const struct path_key *key = wanted;
	const char *path = ((const struct change *)change)->path;
	size_t same = 0;
	while (same < key->length && key->text[same] == path[same])
		same++;
	return (same < key->length ? rank_of(key->text[same]) : 0) - rank_of(path[same]);
}

static int compare_paths(const void *first, const void *second)
{
	const char *path = ((const struct change *)first)->path;
	return compare_with_key(&(struct path_key){path, strlen(path)}, second);
}

static struct change *find(const struct change_set *set, struct path_key key)
{
	return set->count ? bsearch(&key, set->changes, set->count, sizeof(*set->changes), compare_with_key)
			  : NULL;
}

struct change *change_find(const struct change_set *set, const char *path)
{
	return find(set, (struct path_key){path, strlen(path)});
}

struct change *change_parent(const struct change_set *set, const struct change *change)
{
	return find(set,
		    (struct path_key){change->path, (size_t)(strrchr(change->path, '/') - change->path)});
}

// Where two names would share a file, the order of these numbers puts them side by side. A protected name is
// never linked to an ordinary one, through which a later run could change it.
static int compare_files(const struct change *a, const struct change *b)
{
	const uint64_t first[] = {a->grant->number, a->is_protected, a->object, a->after.inode,
				  (uint64_t)a->after.changed};
	const uint64_t second[] = {b->grant->number, b->is_protected, b->object, b->after.inode,
				   (uint64_t)b->after.changed};
	// An object's times change when it is made readable.
	return memcmp(first, second, a->object ? 3 * sizeof(*first) : sizeof(first));
}

static int compare_names_of_files(const void *first, const void *second)
{
	const struct change *a = *(struct change *const *)first, *b = *(struct change *const *)second;
	int order = compare_files(a, b);
	return order ? order : (a > b) - (a < b);
}

// Hard links are done only together, when they are one file on the host.
static void join_names(struct change **names, size_t count)
{
	bool is_done = true;
	for (size_t i = 0; i < count; i++)
		is_done &= names[i]->is_done && names[i]->current.inode == names[0]->current.inode;
	for (size_t i = 0; i < count; i++) {
		names[i]->is_done = is_done;
		names[i]->first_name = names[0];
	}
}

static int find_hard_links(struct change_set *set)
{
	SCOPED_MEM struct change **files = mem_alloc_array(set->count + 1, sizeof(struct change *));
	if (!files)
		return -ENOMEM;
	size_t count = 0;
	changes_for_each(change, set) if (change->after.mode && !S_ISDIR(change->after.mode)) files[count++] =
		change;
	qsort(files, count, sizeof(struct change *), compare_names_of_files);
	for (size_t start = 0, end = 0; start < count; start = end) {
		while (end < count && compare_files(files[start], files[end]) == 0)
			end++;
		join_names(files + start, end - start);
	}
	return 0;
}

static bool is_as_seen(const struct change_set *set, const struct change *change)
{
	struct host_stamp before = change->before, current = change->current;
	if (S_ISDIR(before.mode) && S_ISDIR(current.mode))
		return current.mode == before.mode || current.mode == (before.mode | S_IRWXU) ||
		       current.mode == change->after.mode;
	// An apply changes the other names of a file that it replaces, and clears a place before it fills it.
	if (set->is_resuming && before.links > 1)
		current.changed = before.changed;
	if (set->is_resuming && !current.mode && S_ISDIR(before.mode) != S_ISDIR(change->after.mode))
		return true;
	return stamps_are_equal(&before, &current);
}

static void judge_folder(const struct change_set *set, struct change *change)
{
	bool keeps_mode = change->after.mode == change->before.mode;
	bool is_closed = (change->after.mode & S_IRWXU) != S_IRWXU;
	change->is_conflict |= S_ISDIR(change->before.mode) && !is_as_seen(set, change) && !keeps_mode;
	// Where only the host has changed the mode, that mode stays.
	if (keeps_mode && !is_as_seen(set, change))
		change->after.mode = change->current.mode;
	bool is_equal =
		change->after.mode == change->current.mode && content_has_same_attributes(set, change);
	change->is_only_path = is_equal && is_closed;
	change->is_done = is_equal && !is_closed;
}

static void judge(const struct change_set *set, struct change *change)
{
	if (S_ISDIR(change->after.mode) && S_ISDIR(change->current.mode)) {
		judge_folder(set, change);
		return;
	}
	bool is_untouched = is_as_seen(set, change);
	bool is_equal = content_is_on_host(set, change);
	// Under a staged grant, a new time is a change too: make and its like go by it.
	bool is_touched = change->grant->is_staged && is_untouched &&
			  change->after.modified != change->current.modified;
	change->is_conflict |= !is_untouched && !is_equal;
	change->is_done = is_equal && !is_touched && !change->is_conflict;
}

static void drop_what_is_done(struct change_set *set)
{
	const char *next = "";
	for (size_t i = set->count; i-- > 0;) {
		struct change *change = &set->changes[i];
		change->is_done |= change->is_only_path && !path_below(next, change->path);
		next = change->is_done ? next : change->path;
	}
	size_t kept = 0;
	changes_for_each(change, set)
	{
		if (change->is_done)
			change_free(change);
		else
			set->changes[kept++] = *change;
	}
	set->count = kept;
}

void change_set_forget(struct change_set *set)
{
	changes_for_each(change, set) change_free(change);
	mem_free(TAKE(set->changes));
	set->count = 0;
}

int change_set_compare(struct change_set *set, bool held_only, struct failure *failure)
{
	change_set_forget(set);
	list_for_each(grant, &set->grants, struct replayed_grant, node) {
		int error = held_only && grant->is_staged ? 0 : flatten_grant(set, grant, failure);
		if (error < 0)
			return error;
	}
	if (set->count > 0)
		qsort(set->changes, set->count, sizeof(*set->changes), compare_paths);
	if (protection_survey(set) < 0)
		return out_of_memory(failure);
	changes_for_each(change, set) judge(set, change);
	if (protection_judge(set) < 0 || find_hard_links(set) < 0)
		return out_of_memory(failure);
	drop_what_is_done(set);
	// Dropping has moved the changes that were pointed at.
	return find_hard_links(set) < 0 ? out_of_memory(failure) : 0;
}

int change_set_reload(struct change_set *set, struct failure *failure)
{
	change_set_forget(set);
	replay_free(&set->grants);
	int error = read_journal(set);
	if (error < 0)
		failure_set(failure, "cannot read %s: %s", escaped(set->path).text, explain(error));
	return error < 0 ? error : change_set_compare(set, false, failure);
}

size_t change_set_name_some(const struct change_set *set, struct buffer *out)
{
	size_t count = 0;
	for (size_t i = 0; i < set->count; i++) {
		if (i + 1 < set->count && path_below(set->changes[i + 1].path, set->changes[i].path))
			continue;
		if (++count <= NAMES_SHOWN)
			buffer_printf(out, "%s%s", count > 1 ? ", " : "",
				      escaped(change_name(&set->changes[i])).text);
	}
	if (count > NAMES_SHOWN)
		buffer_printf(out, " and %zu more", count - NAMES_SHOWN);
	return count;
}

const char *change_name(const struct change *change)
{
	const char *name = change->grant->is_folder ? path_below(change->path, change->grant->path)
						    : strrchr(change->path, '/') + 1;
	return *name ? name : ".";
}

void change_free(struct change *change)
{
	mem_free(change->path);
	mem_free(change->origin);
}

void change_set_free(struct change_set *set)
{
	change_set_forget(set);
	replay_free(&set->grants);
	guards_free(&set->guards);
	file_policy_free(&set->rules);
	host_close(&set->folder);
	host_close(&set->objects);
	mem_free(set->path);
	*set = (struct change_set)NO_CHANGE_SET;
}
