#include "gofer/fs/layer/layer.h"

#include <errno.h>
#include <fcntl.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/host.h"

static int check_passable(const struct root *root, const struct entry *entry)
{
	if (entry->kind == ENTRY_REMOVED)
		return -ENOENT;
	return entry->object && !S_ISDIR(store_get(&root->gofer->store, entry->object)->type) ? -ENOTDIR : 0;
}

int layer_locate(struct file_name name, struct spot *out)
{
	struct entry_tree *tree = &name.root->layer->entries;
	struct spot spot = {.entry = &tree->root};
	// The slot is `rest` below `base`.
	const char *base = "", *rest = name.path;
	for (const char *at = name.path; *at;) {
		const struct entry *folder = spot.entry;
		if (!folder && !base)
			return -ENOENT;
		if (!folder)
			break;
		int error = check_passable(name.root, folder);
		if (error)
			return error;
		spot.is_in_stored_folder |= folder->kind == ENTRY_STORED;
		if (folder->origin || folder->kind == ENTRY_STORED) {
			base = folder->origin;
			rest = at;
		}
		size_t length = strcspn(at, "/");
		spot.entry = entry_child(tree, folder, at, length);
		at += length + (at[length] == '/');
	}
	if (base && *base) {
		spot.slot = spot.moved_slot = name_join(base, rest);
		if (!spot.slot)
			return -ENOMEM;
	} else if (base) {
		spot.slot = rest;
	}
	*out = spot;
	return 0;
}

void spot_release(struct spot *spot)
{
	mem_free(TAKE(spot->moved_slot));
}

const char *spot_on_host(const struct spot *spot)
{
	const struct entry *entry = spot->entry;
	if (entry && (entry->kind == ENTRY_REMOVED || entry->kind == ENTRY_STORED))
		return NULL;
	return entry && entry->origin ? entry->origin : spot->slot;
}

// A folder shows what has come and gone in it, though neither the host's nor its object has changed.
static void show_changes(const struct entry *entry, struct fs_attributes *attributes)
{
	if (!entry || !S_ISDIR(attributes->mode))
		return;
	if (attributes->links > 1)
		attributes->links = (uint32_t)max_i64(2, (int64_t)attributes->links + entry->subfolders);
	if (!entry->touched)
		return;
	attributes->modified = fs_time_from_timespec(nanos_to_timespec(entry->touched));
	if (entry->touched > nanos_from_timespec(fs_time_to_timespec(attributes->changed)))
		attributes->changed = attributes->modified;
}

static int find_spot(const struct root *root, const struct spot *spot, struct found *out)
{
	const struct store *store = &root->gofer->store;
	if (spot->entry && spot->entry->object)
		return store_find(store, store_get(store, spot->entry->object), out);
	const char *path = spot_on_host(spot);
	int error = path ? tree_find_name((struct file_name){root, path}, 0, out) : -ENOENT;
	if (error)
		return error;
	const struct stored *stand_in = store_stand_in_for(store, root, &out->attributes);
	store_discount_links(store, root, &out->attributes);
	if (!stand_in)
		return 0;
	found_release(out);
	return store_find(store, stand_in, out);
}

int layer_find(struct file_name name, uint64_t inode, struct found *out)
{
	if (!layer_is_in_use(name.root))
		return tree_find_name(name, inode, out);
	SCOPED_SPOT struct spot spot = {0};
	SCOPED_FOUND struct found found = NOT_FOUND;
	int error = layer_locate(name, &spot);
	if (!error)
		error = find_spot(name.root, &spot, &found);
	if (error)
		return error;
	if (inode && inode != found.attributes.inode)
		return -ESTALE;
	show_changes(spot.entry, &found.attributes);
	*out = found;
	found.fd = -1;
	return 0;
}

static int stat_object(const struct root *root, const struct entry *entry, struct fs_attributes *out)
{
	const struct store *store = &root->gofer->store;
	int error = store_stat(store, store_get(store, entry->object), out);
	if (!error)
		show_changes(entry, out);
	return error;
}

int layer_stat(struct file_name name, struct fs_attributes *out)
{
	const struct entry *entry =
		layer_is_in_use(name.root) ? entry_find(&name.root->layer->entries, name.path) : NULL;
	if (entry && entry->object)
		return stat_object(name.root, entry, out);
	SCOPED_FOUND struct found found = NOT_FOUND;
	int error = layer_find(name, 0, &found);
	if (!error)
		*out = found.attributes;
	return error;
}

int listed_stat(const struct listed *listed, struct fs_attributes *out)
{
	const struct root *root = listed->folder.root;
	const struct entry *entry = listed->entry;
	if (entry && entry->object)
		return stat_object(root, entry, out);
	if (entry && entry->origin) {
		SCOPED_MEM char *path = name_join(listed->folder.path, listed->leaf);
		return path ? layer_stat((struct file_name){root, path}, out) : -ENOMEM;
	}
	int error = tree_stat(listed->host_folder, listed->leaf, out);
	if (error)
		return error;
	show_changes(entry, out);
	const struct stored *stand_in = store_stand_in_for(&root->gofer->store, root, out);
	store_discount_links(&root->gofer->store, root, out);
	return stand_in ? store_stat(&root->gofer->store, stand_in, out) : 0;
}

struct listing {
	struct file_name folder;
	const struct entry *entry;
	layer_visitor *visit;
	void *context;
};

static bool overrides_host(const struct entry *entry)
{
	return entry->kind != ENTRY_KEPT || entry->origin;
}

static int visit_host_entry(void *context, int folder, const struct dirent64 *host)
{
	const struct listing *listing = context;
	const struct entry *entry = NULL;
	if (listing->entry)
		entry = entry_child(&listing->folder.root->layer->entries, listing->entry, host->d_name,
				    strlen(host->d_name));
	if (entry && overrides_host(entry))
		return 0;
	return listing->visit(listing->context,
			      &(struct listed){host->d_name, DTTOIF(host->d_type), host->d_ino, entry,
					       listing->folder, folder});
}

static int list_host(struct listing *listing, const char *path)
{
	const struct root *root = listing->folder.root;
	SCOPED_FOUND struct found found = NOT_FOUND;
	int error = tree_find_name((struct file_name){root, path}, 0, &found);
	if (error)
		return error;
	SCOPED_FD int folder = tree_reopen(root->gofer, &found, O_RDONLY | O_DIRECTORY);
	int more = folder < 0 ? folder : 1;
	while (more > 0)
		more = tree_list_some(folder, visit_host_entry, listing);
	return more;
}

int layer_list(struct file_name folder, layer_visitor *visit, void *context)
{
	SCOPED_SPOT struct spot spot = {.slot = folder.path};
	int error = layer_is_in_use(folder.root) ? layer_locate(folder, &spot) : 0;
	if (!error && spot.entry)
		error = check_passable(folder.root, spot.entry);
	if (error)
		return error;
	struct listing listing = {folder, spot.entry, visit, context};
	if (spot_on_host(&spot))
		error = list_host(&listing, spot_on_host(&spot));
	if (error || !spot.entry)
		return error;
	list_for_each(child, &spot.entry->children, struct entry, sibling) {
		if (child->kind == ENTRY_REMOVED || !overrides_host(child))
			continue;
		error = visit(context, &(struct listed){child->name, 0, 0, child, folder, -1});
		if (error)
			return error;
	}
	return 0;
}

static int add_name(void *context, const struct listed *listed)
{
	struct fs_attributes attributes = {.mode = listed->type};
	int error = listed->type ? 0 : listed_stat(listed, &attributes);
	if (error)
		return error == -ENOENT ? 0 : error;
	struct buffer *names = context;
	buffer_add_u32(names, attributes.mode & S_IFMT);
	buffer_add_string(names, listed->leaf);
	return names->failed ? -ENOMEM : 0;
}

int layer_list_names(struct file_name folder, struct buffer *out)
{
	return layer_list(folder, add_name, out);
}

int layer_list_host_names(struct file_name folder, struct buffer *out)
{
	return list_host(&(struct listing){folder, NULL, add_name, out}, folder.path);
}

static int refuse_any(void *context, const struct listed *listed)
{
	return -ENOTEMPTY;
}

int layer_check_empty(struct file_name folder)
{
	return layer_list(folder, refuse_any, NULL);
}
