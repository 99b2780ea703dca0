#include "gofer/fs/layer/edit.h"

#include <errno.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/host.h"

// A name whose entry is about to change. An entry that is only obtained changes nothing yet.
struct site {
	struct file_name name;
	struct spot spot;
	struct entry *entry;
	bool shows_slot;         // the host's own file or nothing is there, untouched so far
	struct host_stamp stamp; // of the slot
};

static void site_release(struct site *site)
{
	spot_release(&site->spot);
}
#define SCOPED_SITE __attribute__((cleanup(site_release)))

static struct host_stamp stamp_of(const struct fs_attributes *host)
{
	return (struct host_stamp){.mode = host->mode,
				   .links = host->links,
				   .inode = host->inode,
				   .size = host->size,
				   .modified = nanos_from_timespec(fs_time_to_timespec(host->modified)),
				   .changed = nanos_from_timespec(fs_time_to_timespec(host->changed))};
}

static int read_stamp(const struct root *root, const char *path, struct host_stamp *out)
{
	SCOPED_FOUND struct found host = NOT_FOUND;
	int error = path ? tree_find_name((struct file_name){root, path}, 0, &host) : -ENOENT;
	*out = stamp_of(&host.attributes);
	return error == -ENOENT || error == -ENOTDIR ? 0 : error;
}

static int enter(struct file_name name, struct site *site)
{
	struct layer *layer = name.root->layer;
	layer->is_in_use = true;
	site->name = name;
	int error = layer_locate(name, &site->spot);
	if (!error)
		error = read_stamp(name.root, site->spot.slot, &site->stamp);
	if (error)
		return error;
	site->entry = site->spot.entry ? site->spot.entry : entry_obtain(&layer->entries, name.path);
	if (!site->entry)
		return -ENOSPC;
	site->spot.entry = site->entry;
	site->shows_slot = site->spot.slot && site->entry->kind == ENTRY_KEPT && !site->entry->origin;
	return 0;
}

static void note_stamp(const struct site *site)
{
	journal_seen(site->name.root, site->spot.slot, &site->stamp);
	site->entry->seen = site->stamp.changed;
}

static void note_first_stamp(const struct site *site)
{
	if (site->shows_slot)
		note_stamp(site);
}

// A name of this type came (1) or went (-1). Only a staged folder shows that: over a host that changes, an
// entry must be free to go once it holds nothing.
static void touch_parent(const struct site *site, mode_t type, int change)
{
	struct entry *parent = site->entry->parent;
	if (!parent || !(root_is_staged(site->name.root) || parent->object))
		return;
	parent->touched = clock_read(CLOCK_REALTIME_COARSE);
	parent->subfolders += S_ISDIR(type) ? change : 0;
}

// The name no longer leads to the object of `entry`, or to the host's file with these attributes.
static void let_go(const struct root *root, const struct entry *entry, const struct fs_attributes *shown)
{
	struct store *store = &root->gofer->store;
	struct stored *object = store_get(store, entry->object ? entry->object : shown->object);
	if (object && entry->object)
		object->names--;
	else if (object && object->host_names)
		object->host_names--;
	else if (!object && root_is_staged(root))
		store_lose_link(store, root, shown);
	store_tidy(store, object);
}

// Sets the entry, once that is in the journal.
static int commit_object(struct site *site, enum entry_kind kind, struct stored *object)
{
	const struct root *root = site->name.root;
	struct entry *entry = site->entry;
	char *origin = kind == ENTRY_MERGED ? entry->origin : NULL;
	journal_set(root, site->name.path, kind, object->number, origin);
	int error = journal_commit(root);
	if (error)
		return error;
	object->names++;
	let_go(root, entry, &(struct fs_attributes){0});
	entry_set(&root->layer->entries, entry, kind, object->number, origin ? TAKE(entry->origin) : NULL);
	return 0;
}

int edit_bind(struct file_name name, struct stored *object)
{
	SCOPED_SITE struct site site = {0};
	int error = enter(name, &site);
	if (!error) {
		note_first_stamp(&site);
		error = commit_object(&site, ENTRY_STORED, object);
	}
	if (error)
		store_tidy(&name.root->gofer->store, object);
	else
		touch_parent(&site, object->type, 1);
	return error;
}

int edit_check_free(struct file_name name)
{
	struct fs_attributes attributes;
	int error = layer_stat(name, &attributes);
	if (error != -ENOENT)
		return error ? error : -EEXIST;
	SCOPED_MEM char *path = name_parent(name.path);
	if (!path)
		return -ENOMEM;
	const struct entry *parent = entry_find(&name.root->layer->entries, path);
	// Had it been a file, the name would have given -ENOTDIR.
	return parent && parent->object ? 0 : layer_stat((struct file_name){name.root, path}, &attributes);
}

int edit_make(struct file_name name, const struct blueprint *blueprint)
{
	struct stored *object = NULL;
	int error = edit_check_free(name);
	int made = error ? error : store_make(&name.root->gofer->store, name.root, blueprint, &object);
	if (made < 0)
		return made;
	SCOPED_FD int fd = S_ISREG(blueprint->mode) ? made : -1;
	error = edit_bind(name, object);
	return error || fd < 0 ? error : take_fd(&fd);
}

// Another name of the same file was copied before.
static int bind_stand_in(struct site *site, const struct found *file)
{
	struct stored *object = store_get(&site->name.root->gofer->store, file->attributes.object);
	site->stamp.object = object->number;
	note_first_stamp(site);
	int error = commit_object(site, ENTRY_STORED, object);
	if (!error && object->host_names)
		object->host_names--;
	return error;
}

static int bind_copy(struct site *site, unsigned copy_flags, struct found *file)
{
	const struct root *root = site->name.root;
	struct store *store = &root->gofer->store;
	struct host_stamp stamp = site->stamp;
	struct stored *copy = NULL;
	int error = site->entry->origin ? read_stamp(root, site->entry->origin, &stamp) : 0;
	if (!error)
		error = store_copy(root->gofer, file, copy_flags & COPY_CONTENT, &copy);
	if (error)
		return error;
	stamp.object = copy->number;
	journal_seen(root, spot_on_host(&site->spot), &stamp);
	site->entry->seen = stamp.changed;
	copy->folder_links = stamp.links;
	error = commit_object(site, S_ISDIR(copy->type) ? ENTRY_MERGED : ENTRY_STORED, copy);
	if (error) {
		store_tidy(store, copy);
		return error;
	}
	if (copy_flags & COPY_IDENTITY)
		store_stand_in(store, copy, file);
	found_release(file);
	return store_find(store, copy, file);
}

int edit_copy_up(struct file_name name, unsigned copy_flags, struct found *file)
{
	const struct entry *entry = entry_find(&name.root->layer->entries, name.path);
	if (entry && entry->object)
		return 0;
	SCOPED_SITE struct site site = {0};
	int error = enter(name, &site);
	if (error)
		return error;
	return file->attributes.object ? bind_stand_in(&site, file) : bind_copy(&site, copy_flags, file);
}

// The highest entry that has no purpose once this one is gone.
static struct entry *highest_needless(const struct root *root, struct entry *entry)
{
	while (!root_is_staged(root) && entry->parent && entry->parent->kind == ENTRY_KEPT &&
	       entry->parent->children.first == entry->parent->children.last)
		entry = entry->parent;
	return entry;
}

// Commits with a last record that leaves nothing under the name, or else what the host has.
static int commit_vacancy(const struct site *site, bool hides_host)
{
	const struct root *root = site->name.root;
	SCOPED_BUFFER struct buffer path = {0};
	entry_add_path(hides_host ? site->entry : highest_needless(root, site->entry), &path);
	if (hides_host)
		journal_set(root, buffer_text(&path), ENTRY_REMOVED, 0, NULL);
	else
		journal_drop(root, buffer_text(&path));
	root->gofer->journal.records.failed |= path.failed;
	return journal_commit(root);
}

static void vacate(const struct root *root, struct entry *entry, bool hides_host)
{
	entry->touched = entry->subfolders = 0;
	if (hides_host)
		entry_set(&root->layer->entries, entry, ENTRY_REMOVED, 0, NULL);
	else
		entry_drop(&root->layer->entries, highest_needless(root, entry));
}

// What shows there, if that may be a host file with other names or the object that stands in for one.
static struct fs_attributes linked_file_at(const struct site *site)
{
	struct fs_attributes shown = {0};
	bool may_be_linked = !site->entry->object && (site->entry->origin || site->stamp.links > 1);
	return may_be_linked && layer_stat(site->name, &shown) == 0 ? shown : (struct fs_attributes){0};
}

int edit_remove(struct file_name name, mode_t type)
{
	SCOPED_SITE struct site site = {0};
	int error = enter(name, &site);
	if (error)
		return error;
	struct fs_attributes shown = linked_file_at(&site);
	note_first_stamp(&site);
	error = commit_vacancy(&site, site.stamp.mode);
	if (error)
		return error;
	touch_parent(&site, type, -1);
	let_go(name.root, site.entry, &shown);
	vacate(name.root, site.entry, site.stamp.mode);
	return 0;
}

int edit_forget(struct file_name name)
{
	struct site site = {.name = name, .entry = entry_find(&name.root->layer->entries, name.path)};
	int error = site.entry ? commit_vacancy(&site, false) : 0;
	if (error || !site.entry)
		return error;
	let_go(name.root, site.entry, &(struct fs_attributes){0});
	vacate(name.root, site.entry, false);
	// Git's settings pass through here, and must not leave the grant on the slower way.
	struct layer *layer = name.root->layer;
	if (!root_is_staged(name.root) && layer->entries.root.kind == ENTRY_KEPT &&
	    list_is_empty(&layer->entries.root.children))
		layer->is_in_use = false;
	return 0;
}

int edit_check_move(struct file_name from, struct file_name to, unsigned flags, struct fs_attributes *source,
		    struct fs_attributes *target)
{
	*target = (struct fs_attributes){0};
	int error = layer_stat(from, source);
	if (error)
		return error;
	error = edit_check_free(to);
	if (!error && (flags & RENAME_EXCHANGE))
		return -ENOENT;
	if (error == -EEXIST && !(flags & RENAME_NOREPLACE))
		error = layer_stat(to, target);
	if (error)
		return error;
	if (source->device == target->device && source->inode == target->inode)
		return 1;
	if (name_below(to.path, from.path))
		return -EINVAL;
	if (name_below(from.path, to.path))
		return flags & RENAME_EXCHANGE ? -EINVAL : -ENOTEMPTY;
	if (!target->mode || (flags & RENAME_EXCHANGE))
		return 0;
	if (S_ISDIR(source->mode) != S_ISDIR(target->mode))
		return S_ISDIR(source->mode) ? -ENOTDIR : -EISDIR;
	return S_ISDIR(target->mode) ? layer_check_empty(to) : 0;
}

// What shows the host's file by its own name needs an origin before it is moved; all else gets NULL.
static int prepare_origin(const struct site *site, char **out)
{
	bool needs_one = spot_on_host(&site->spot) && !site->entry->origin;
	*out = needs_one ? mem_strdup(site->spot.slot) : NULL;
	return needs_one && !*out ? -ENOMEM : 0;
}

static void note_departure(const struct site *site, const char *origin)
{
	note_first_stamp(site);
	if (origin)
		journal_set(site->name.root, site->name.path, site->entry->kind, site->entry->object, origin);
}

// `moved` and `replaced` are the types at the two ends.
static int move_entries(struct site *from, struct site *to, bool exchanges, mode_t moved, mode_t replaced)
{
	const struct root *root = from->name.root;
	SCOPED_MEM char *from_origin = NULL, *to_origin = NULL;
	if (prepare_origin(from, &from_origin) < 0 || (exchanges && prepare_origin(to, &to_origin) < 0))
		return -ENOMEM;
	struct fs_attributes shown = linked_file_at(to);
	note_departure(from, from_origin);
	note_departure(to, to_origin);
	journal_swap(root, from->name.path, to->name.path);
	int error = exchanges ? journal_commit(root) : commit_vacancy(from, from->stamp.mode);
	if (error)
		return error;

	touch_parent(from, moved, -1);
	touch_parent(to, moved, 1);
	touch_parent(to, replaced, -1);
	if (from_origin)
		from->entry->origin = TAKE(from_origin);
	if (to_origin)
		to->entry->origin = TAKE(to_origin);
	if (exchanges)
		touch_parent(from, replaced, 1);
	entry_swap(&root->layer->entries, from->entry, to->entry);
	if (!exchanges) {
		let_go(root, to->entry, &shown);
		vacate(root, to->entry, from->stamp.mode);
	}
	return 0;
}

int edit_move(struct file_name from, struct file_name to, unsigned flags)
{
	struct fs_attributes source, target;
	int error = edit_check_move(from, to, flags, &source, &target);
	if (error)
		return error < 0 ? error : 0;
	SCOPED_SITE struct site old_site = {0}, new_site = {0};
	error = enter(from, &old_site);
	if (!error)
		error = enter(to, &new_site);
	return error ? error
		     : move_entries(&old_site, &new_site, flags & RENAME_EXCHANGE, source.mode, target.mode);
}

int edit_restamp(struct file_name name)
{
	SCOPED_SITE struct site site = {0};
	int error = enter(name, &site);
	if (error)
		return error;
	note_stamp(&site);
	return journal_commit(name.root);
}

int edit_revive(struct file_name name)
{
	SCOPED_BUFFER struct buffer names = {0};
	int error = edit_forget(name);
	if (!error)
		error = layer_list_names(name, &names);
	for (struct cursor rest = cursor_over(names.data, names.length); rest.left && !error;) {
		mode_t type = cursor_u32(&rest);
		SCOPED_MEM char *path = name_join(name.path, cursor_string(&rest));
		error = path ? edit_remove((struct file_name){name.root, path}, type) : -ENOMEM;
	}
	return error;
}
