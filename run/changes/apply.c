#include "run/changes/apply.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "base/host.h"
#include "run/changes/content.h"
#include "run/changes/disk.h"
#include "run/changes/git_files.h"
#include "run/changes/store.h"

static int fail(struct failure *failure, const char *action, const char *path, int error)
{
	failure_set(failure, "cannot %s %s: %s; nothing is lost, so mend that and apply again", action,
		    escaped(path).text,
		    error == -ESTALE ? "it has just changed on the host" : strerror(-error));
	return error;
}

static int copy_to_object(const struct change_set *set, struct change *change, uint64_t number)
{
	struct object_name name = store_name(number);
	int error = content_copy(set, change, set->objects, name.text);
	SCOPED_FD int folder =
		error == 0 && S_ISDIR(change->after.mode) ? disk_open(set->objects, name.text, O_PATH) : -1;
	if (folder >= 0)
		error = content_finish(set, change, folder);
	if (error == 0)
		change->object = number;
	return error;
}

// What the run moved is still only on the host, where applying will remove or replace it. So the change
// folder first gets copies, and a journal that needs the host no more.
static int copy_moved_files(struct change_set *set, struct failure *failure)
{
	uint64_t number = 0;
	int error = store_find_free_number(set, &number);
	changes_for_each(change, set)
	{
		if (error < 0 || !change->origin || !change->after.mode)
			continue;
		if (change->first_name && change->first_name != change)
			change->object = change->first_name->object;
		else if ((error = copy_to_object(set, change, number++)) < 0)
			return fail(failure, "keep a copy of", change->origin, error);
		mem_free(TAKE(change->origin));
	}
	if (error == 0)
		error = store_write_journal(set);
	return error < 0 ? fail(failure, "write in", set->path, error) : 0;
}

static int begin(struct change_set *set, struct failure *failure)
{
	int error = 0;
	if (set->objects < 0) {
		mkdirat(set->folder, CHANGES_OBJECTS, 0700);
		set->objects = disk_open(set->folder, CHANGES_OBJECTS, O_PATH | O_DIRECTORY);
	}
	if (set->objects < 0)
		return fail(failure, "write in", set->path, set->objects);
	if (set->needs_new_journal && (error = copy_moved_files(set, failure)) < 0)
		return error;
	error = set->is_resuming ? 0 : disk_write(set->folder, CHANGES_APPLYING, &(struct buffer){0});
	set->is_resuming = true;
	return error < 0 ? fail(failure, "write in", set->path, error) : 0;
}

// The host may be at work while we are, so each file is looked at once more just before it goes.
static int check_unchanged(int folder, const char *name, const struct change *change)
{
	struct host_stamp now;
	int error = disk_stamp(folder, name, &now);
	if (change->current.links > 1)
		now.changed = change->current.changed;
	return error < 0 || stamps_are_equal(&now, &change->current) ? error : -ESTALE;
}

static int open_up_folder(const struct change_set *set, struct change *change)
{
	if (!S_ISDIR(change->current.mode) || (change->current.mode & S_IRWXU) == S_IRWXU)
		return 0;
	SCOPED_FD int folder = disk_open(AT_FDCWD, change->path, O_PATH | O_DIRECTORY);
	return folder < 0 ? folder
			  : (int)host_result(chmod(disk_alias_of(folder).text,
						   (change->current.mode & ALLPERMS) | S_IRWXU));
}

// A file that replaces a file needs no clearing: it is renamed into place.
static int clear_place(const struct change_set *set, struct change *change)
{
	bool is_folder = S_ISDIR(change->current.mode);
	if (!change->current.mode || (change->after.mode && S_ISDIR(change->after.mode) == is_folder))
		return 0;
	const char *name;
	SCOPED_FD int folder = disk_open_parent(AT_FDCWD, change->path, &name);
	int error = folder < 0 ? folder : is_folder ? 0 : check_unchanged(folder, name, change);
	if (error == 0)
		error = (int)host_result(unlinkat(folder, name, is_folder ? AT_REMOVEDIR : 0));
	if (error == 0)
		change->current = (struct host_stamp){0};
	return error;
}

static int link_to(const struct change *landed, int folder, const char *name)
{
	const char *first_name;
	SCOPED_FD int first_folder = disk_open_parent(AT_FDCWD, landed->path, &first_name);
	return first_folder < 0 ? first_folder
				: (int)host_result(linkat(first_folder, first_name, folder, name, 0));
}

static int fill_place(const struct change_set *set, struct change *change)
{
	if (!change->after.mode || S_ISDIR(change->current.mode))
		return 0;
	const char *name;
	SCOPED_FD int folder = disk_open_parent(AT_FDCWD, change->path, &name);
	if (folder < 0 || S_ISDIR(change->after.mode))
		return folder < 0 ? folder : content_copy(set, change, folder, name);

	const struct change *first = change->first_name;
	int error = first && first != change && first->is_selected ? link_to(first, folder, set->temporary)
								   : -EXDEV;
	if (error == -EXDEV || error == -EPERM || error == -EMLINK)
		error = content_copy(set, change, folder, set->temporary);
	if (error == 0)
		error = check_unchanged(folder, name, change);
	if (error == 0)
		error = (int)host_result(renameat(folder, set->temporary, folder, name));
	if (error < 0)
		unlinkat(folder, set->temporary, 0);
	return error;
}

static int close_folder(const struct change_set *set, struct change *change)
{
	if (!S_ISDIR(change->after.mode))
		return 0;
	SCOPED_FD int folder = disk_open(AT_FDCWD, change->path, O_PATH | O_DIRECTORY);
	struct stat status;
	if (folder < 0 || fstat(folder, &status) < 0)
		return folder < 0 ? folder : host_error();
	// A new folder inherits this bit, for the sake of the group that shares the tree.
	change->after.mode |= status.st_mode & S_ISGID;
	return content_finish(set, change, folder);
}

static const struct phase {
	int (*step)(const struct change_set *set, struct change *change);
	const char *action;
	bool is_deepest_first;
} phases[] = {
	{open_up_folder, "change", false},
	{clear_place, "remove", true},
	{fill_place, "write", false},
	{close_folder, "set the mode of", true},
};

// Lands an object that holds only the harmless settings. The change itself goes on waiting.
static int land_harmless_part(const struct change_set *set, const struct change *change)
{
	SCOPED_BUFFER struct buffer text = {0};
	const struct change *parent = change_parent(set, change);
	if (change->is_selected || change->is_conflict || (parent && !parent->is_selected) ||
	    !git_file_harmless_part(set, change, &text))
		return 0;
	struct change part = *change;
	part.first_name = NULL;
	part.after.size = text.length;
	int error = store_find_free_number(set, &part.object);
	if (error == 0)
		error = disk_write(set->objects, store_name(part.object).text, &text);
	return error < 0 ? error : fill_place(set, &part);
}

static int land(struct change_set *set, bool lands_harmless_parts, struct failure *failure)
{
	for (const struct phase *phase = phases; phase < phases + ARRAY_SIZE(phases); phase++) {
		for (size_t i = 0; i < set->count; i++) {
			struct change *change =
				&set->changes[phase->is_deepest_first ? set->count - 1 - i : i];
			int error = change->is_selected ? phase->step(set, change) : 0;
			if (phase->step == fill_place && error == 0 && lands_harmless_parts)
				error = land_harmless_part(set, change);
			if (error < 0)
				return fail(failure, phase->action, change->path, error);
		}
	}
	return 0;
}

// The journal forgets what has landed, so that the host may go on to change it.
static int record_rest(struct change_set *set, struct failure *failure)
{
	size_t kept = 0;
	changes_for_each(change, set) kept += !change->is_selected;
	int error = 0;
	if (kept > 0)
		error = change_set_reload(set, failure);
	else
		change_set_forget(set);
	if (error < 0)
		return error;
	changes_for_each(change, set) if (!change->is_conflict) change->before = change->current;
	error = set->count > 0 ? store_write_journal(set) : store_empty(set->folder);
	if (error == 0 && set->count > 0)
		error = (int)host_result(unlinkat(set->folder, CHANGES_APPLYING, 0));
	return error < 0 ? fail(failure, "write in", set->path, error) : 0;
}

void apply_clean_up(const struct change_set *set)
{
	for (size_t i = 0; set->is_resuming && i < set->count; i++) {
		const char *name;
		SCOPED_FD int folder = disk_open_parent(AT_FDCWD, set->changes[i].path, &name);
		if (folder >= 0)
			unlinkat(folder, set->temporary, 0);
	}
}

int apply_selected(struct change_set *set, bool lands_harmless_parts, struct failure *failure)
{
	apply_clean_up(set);
	int error = set->count > 0 ? begin(set, failure) : 0;
	if (error == 0)
		error = land(set, lands_harmless_parts, failure);
	return error < 0 ? error : record_rest(set, failure);
}
