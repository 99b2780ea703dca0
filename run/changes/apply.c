#include "run/changes/apply.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "base/fd_alias.h"
#include "base/host.h"
#include "policy/path.h"
#include "run/changes/content.h"
#include "run/changes/disk.h"
#include "run/changes/flush.h"
#include "run/changes/git_files.h"
#include "run/changes/store.h"

// Files are built beside their places and flushed together. Until then the disk holds both versions.
#define MAX_BATCH_BYTES (64 * MIB)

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
	if (error == 0)
		error = store_flush(set);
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
			  : (int)host_result(chmod(fd_alias_of(folder).text,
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

struct draft_name {
	char text[80];
};

// What is written for the changes from `first` on has yet to get its name.
struct batch {
	struct change *first;
	struct strings drafts;
	uint64_t bytes;
};

static struct draft_name draft_of(const struct change_set *set, const struct change *change)
{
	struct draft_name name;
	snprintf(name.text, sizeof(name.text), "%s-%td", set->draft_prefix, change - set->changes);
	return name;
}

static bool lands_as_file(const struct change *change)
{
	return change->is_selected && change->after.mode && !S_ISDIR(change->after.mode);
}

static int link_to(const struct change_set *set, const struct batch *batch, const struct change *first,
		   int folder, const char *name)
{
	const char *first_name;
	SCOPED_FD int first_folder = disk_open_parent(AT_FDCWD, first->path, &first_name);
	struct draft_name draft = draft_of(set, first);
	return first_folder < 0
		       ? first_folder
		       : (int)host_result(linkat(first_folder, first < batch->first ? first_name : draft.text,
						 folder, name, 0));
}

static int write_draft(const struct change_set *set, const struct change *change, struct draft_name draft,
		       struct batch *batch)
{
	const char *name;
	SCOPED_FD int folder = disk_open_parent(AT_FDCWD, change->path, &name);
	if (folder < 0)
		return folder;
	const struct change *first = change->first_name;
	int error = first && first != change && first->is_selected
			    ? link_to(set, batch, first, folder, draft.text)
			    : -EXDEV;
	if (error == -EXDEV || error == -EPERM || error == -EMLINK)
		error = content_copy(set, change, folder, draft.text);
	batch->bytes += change->after.size;
	// A symlink cannot be opened to flush it, and goes with its folder.
	return error < 0 ? error
			 : strings_adopt(&batch->drafts,
					 mem_printf("%.*s%s", (int)(name - change->path), change->path,
						    S_ISLNK(change->after.mode) ? "" : draft.text));
}

static int name_draft(const struct change *change, struct draft_name draft)
{
	const char *name;
	SCOPED_FD int folder = disk_open_parent(AT_FDCWD, change->path, &name);
	int error = folder < 0 ? folder : check_unchanged(folder, name, change);
	return error < 0 ? error : (int)host_result(renameat(folder, draft.text, folder, name));
}

static int finish_batch(const struct change_set *set, struct batch *batch, struct change *end,
			struct failure *failure)
{
	int error = flush_paths(&batch->drafts);
	if (error < 0)
		return fail(failure, "write", batch->first->path, error);
	for (const struct change *change = batch->first; change < end; change++)
		if (lands_as_file(change) && (error = name_draft(change, draft_of(set, change))) < 0)
			return fail(failure, "write", change->path, error);
	strings_free(&batch->drafts);
	*batch = (struct batch){.first = end};
	return 0;
}

static int write_files(const struct change_set *set, struct failure *failure)
{
	struct batch batch = {.first = set->changes};
	int error = 0;
	for (size_t i = 0; error == 0 && i < set->count; i++) {
		struct change *change = &set->changes[i];
		if (lands_as_file(change) &&
		    (error = write_draft(set, change, draft_of(set, change), &batch)) < 0)
			fail(failure, "write", change->path, error);
		else if (batch.bytes >= MAX_BATCH_BYTES || i + 1 == set->count)
			error = finish_batch(set, &batch, change + 1, failure);
	}
	strings_free(&batch.drafts);
	return error;
}

static int make_folder(const struct change_set *set, struct change *change)
{
	if (!S_ISDIR(change->after.mode) || S_ISDIR(change->current.mode))
		return 0;
	const char *name;
	SCOPED_FD int folder = disk_open_parent(AT_FDCWD, change->path, &name);
	return folder < 0 ? folder : content_copy(set, change, folder, name);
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

// Lands an object that holds only the harmless settings. The change itself goes on waiting.
static int land_harmless_part(struct change_set *set, const struct change *change)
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
	struct batch batch = {0};
	if (error == 0)
		error = write_draft(set, &part, draft_of(set, change), &batch);
	if (error == 0)
		error = flush_paths(&batch.drafts);
	strings_free(&batch.drafts);
	return error < 0 ? error : name_draft(change, draft_of(set, change));
}

enum order {
	OUTERMOST_FIRST,
	DEEPEST_FIRST,
};

static int do_selected(struct change_set *set,
		       int (*step)(const struct change_set *set, struct change *change), enum order order,
		       const char *action, struct failure *failure)
{
	for (size_t i = 0; i < set->count; i++) {
		struct change *change = &set->changes[order == DEEPEST_FIRST ? set->count - 1 - i : i];
		int error = change->is_selected ? step(set, change) : 0;
		if (error < 0)
			return fail(failure, action, change->path, error);
	}
	return 0;
}

// Adds the folder of each change.
static int add_folders(const struct change_set *set, struct strings *out)
{
	int error = 0;
	changes_for_each(change, set) if (error == 0) error =
		strings_adopt(out, path_clean(change->path, ".."));
	strings_sort_unique(out);
	return error;
}

// What lies in a folder that is closed to its owner cannot be opened, but then neither can that folder, and
// so its whole file system is flushed.
static int flush_host(const struct change_set *set, struct failure *failure)
{
	SCOPED_STRINGS struct strings paths = {0};
	int error = add_folders(set, &paths);
	changes_for_each(change, set)
	{
		if (error == 0 && change->is_selected && S_ISDIR(change->after.mode))
			error = strings_add(&paths, change->path);
	}
	if (error == 0)
		error = flush_paths(&paths);
	return error < 0 ? fail(failure, "flush what has landed from", set->path, error) : 0;
}

static int land(struct change_set *set, bool lands_harmless_parts, struct failure *failure)
{
	int error = do_selected(set, open_up_folder, OUTERMOST_FIRST, "change", failure);
	if (error == 0)
		error = do_selected(set, clear_place, DEEPEST_FIRST, "remove", failure);
	if (error == 0)
		error = do_selected(set, make_folder, OUTERMOST_FIRST, "make", failure);
	if (error == 0)
		error = write_files(set, failure);
	changes_for_each(change, set)
	{
		if (error == 0 && lands_harmless_parts && (error = land_harmless_part(set, change)) < 0)
			fail(failure, "write", change->path, error);
	}
	if (error == 0)
		error = do_selected(set, close_folder, DEEPEST_FIRST, "set the mode of", failure);
	return error < 0 ? error : flush_host(set, failure);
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
	error = set->count > 0 ? store_write_journal(set) : store_empty_in_order(set->folder);
	if (error == 0 && set->count > 0)
		error = (int)host_result(unlinkat(set->folder, CHANGES_APPLYING, 0));
	return error < 0 ? fail(failure, "write in", set->path, error) : 0;
}

void apply_clean_up(const struct change_set *set)
{
	SCOPED_STRINGS struct strings folders = {0};
	if (!set->is_resuming || add_folders(set, &folders) < 0)
		return;
	for (size_t i = 0; i < folders.count; i++) {
		SCOPED_FD int folder = disk_open(AT_FDCWD, folders.items[i], O_PATH | O_DIRECTORY);
		SCOPED_STRINGS struct strings names = {0};
		if (folder < 0 || disk_list(folder, "", &names) < 0)
			continue;
		for (size_t j = 0; j < names.count; j++)
			if (change_set_is_draft(set, names.items[j]))
				unlinkat(folder, names.items[j], 0);
	}
}

// What an apply landed before it was killed is no longer among the changes, but may not be on the disk yet.
static int flush_grants(const struct change_set *set, struct failure *failure)
{
	list_for_each(grant, &set->grants, struct replayed_grant, node) {
		int error = flush_file_system(grant->path);
		if (error < 0)
			return fail(failure, "flush", grant->path, error);
	}
	return 0;
}

int apply_selected(struct change_set *set, bool lands_harmless_parts, struct failure *failure)
{
	apply_clean_up(set);
	int error = set->is_resuming ? flush_grants(set, failure) : 0;
	if (error == 0 && set->count > 0)
		error = begin(set, failure);
	if (error == 0)
		error = land(set, lands_harmless_parts, failure);
	if (error < 0)
		apply_clean_up(set);
	return error < 0 ? error : record_rest(set, failure);
}
