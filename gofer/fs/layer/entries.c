#include "gofer/fs/layer/entries.h"

#include <string.h>

#include "base/alloc.h"

static uint64_t name_hash(const struct entry *parent, const char *name, size_t length)
{
	return hash_bytes(name, length, (uintptr_t)parent);
}

struct entry *entry_child(const struct entry_tree *tree, const struct entry *parent, const char *name,
			  size_t length)
{
	if (list_is_empty(&parent->children))
		return NULL;
	hash_for_each_match(entry, &tree->by_name, name_hash(parent, name, length), struct entry, by_name) {
		if (entry->parent == parent && strncmp(entry->name, name, length) == 0 &&
		    !entry->name[length])
			return entry;
	}
	return NULL;
}

static void attach(struct entry_tree *tree, struct entry *entry, struct entry *parent, char *name)
{
	entry->parent = parent;
	entry->name = name;
	list_append(&parent->children, &entry->sibling);
	hash_insert(&tree->by_name, &entry->by_name, name_hash(parent, name, strlen(name)));
}

static void detach(struct entry_tree *tree, struct entry *entry)
{
	list_remove(&entry->sibling);
	hash_remove(&tree->by_name, &entry->by_name);
}

static struct entry *add_child(struct entry_tree *tree, struct entry *parent, const char *name, size_t length)
{
	SCOPED_MEM char *copy = mem_strndup(name, length);
	struct entry *entry =
		copy && tree->by_name.count < CHANGES_MAX_ENTRIES ? mem_alloc(sizeof *entry) : NULL;
	if (entry)
		attach(tree, entry, parent, TAKE(copy));
	return entry;
}

static struct entry *descend(struct entry_tree *tree, const char *path, bool makes)
{
	struct entry *entry = &tree->root;
	while (entry && *path) {
		size_t length = strcspn(path, "/");
		struct entry *child = entry_child(tree, entry, path, length);
		entry = child || !makes ? child : add_child(tree, entry, path, length);
		path += length + (path[length] == '/');
	}
	return entry;
}

struct entry *entry_find(const struct entry_tree *tree, const char *path)
{
	return descend((struct entry_tree *)tree, path, false);
}

struct entry *entry_obtain(struct entry_tree *tree, const char *path)
{
	return descend(tree, path, true);
}

struct entry *entry_next(const struct entry *top, const struct entry *entry)
{
	if (!list_is_empty(&entry->children))
		return list_first(&entry->children, struct entry, sibling);
	while (entry != top && !entry->sibling.next)
		entry = entry->parent;
	return entry == top ? NULL : list_next(entry, struct entry, sibling);
}

void entry_add_path(const struct entry *entry, struct buffer *out)
{
	size_t size = 0;
	for (const struct entry *part = entry; part->parent; part = part->parent)
		size += strlen(part->name) + (part != entry);
	char *start = buffer_extend(out, size);
	for (const struct entry *part = entry; start && part->parent; part = part->parent) {
		if (part != entry)
			start[--size] = '/';
		size_t length = strlen(part->name);
		size -= length;
		memcpy(start + size, part->name, length);
	}
}

bool entry_is_idle(const struct entry *entry)
{
	for (const struct entry *each = entry; each; each = entry_next(entry, each)) {
		if (each->kind != ENTRY_KEPT || each->origin)
			return false;
	}
	return true;
}

static void drop_children(struct entry_tree *tree, struct entry *top)
{
	for (struct entry *entry = top; !list_is_empty(&top->children);) {
		while (!list_is_empty(&entry->children))
			entry = list_first(&entry->children, struct entry, sibling);
		SCOPED_MEM struct entry *leaf = entry;
		entry = leaf->parent;
		detach(tree, leaf);
		mem_free(leaf->name);
		mem_free(leaf->origin);
	}
}

void entry_set(struct entry_tree *tree, struct entry *entry, enum entry_kind kind, uint64_t object,
	       char *origin)
{
	if (kind == ENTRY_REMOVED)
		drop_children(tree, entry);
	mem_free(entry->origin);
	entry->kind = kind;
	entry->object = object;
	entry->origin = origin;
}

void entry_drop(struct entry_tree *tree, struct entry *entry)
{
	drop_children(tree, entry);
	entry_set(tree, entry, ENTRY_KEPT, 0, NULL);
	if (!entry->parent)
		return;
	detach(tree, entry);
	mem_free(entry->name);
	mem_free(entry);
}

void entry_swap(struct entry_tree *tree, struct entry *one, struct entry *other)
{
	struct entry *parent = one->parent;
	char *name = one->name;
	detach(tree, one);
	detach(tree, other);
	attach(tree, one, other->parent, other->name);
	attach(tree, other, parent, name);
}

void entry_tree_free(struct entry_tree *tree)
{
	entry_drop(tree, &tree->root);
	hash_free(&tree->by_name);
}
