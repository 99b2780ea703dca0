// The names of one grant that differ from the host's, as a tree in memory. format.h says what they mean.
// Nothing here looks at a disk or takes a lock, and nothing recurses, since a tree may be very deep.
#pragma once

#include "base/buffer.h"
#include "base/hash.h"
#include "gofer/fs/layer/format.h"

struct entry {
	enum entry_kind kind;
	uint64_t object; // or 0
	char *origin;    // or NULL
	char *name;
	struct entry *parent; // NULL for the grant itself
	struct list children; // linked by `sibling`, in no order
	struct list_node sibling;
	struct hash_node by_name;
	// What the gofer alone keeps, outside the journal.
	int64_t touched;    // when a folder's entries last changed, in nanoseconds, or 0
	int32_t subfolders; // how many it has gained
	int64_t seen;       // the change time in the last stamp of its place
};

// A zeroed tree has no changes. It must not be moved once used.
struct entry_tree {
	struct entry root;
	struct hash_table by_name;
};

struct entry *entry_child(const struct entry_tree *tree, const struct entry *parent, const char *name,
			  size_t length);
struct entry *entry_find(const struct entry_tree *tree, const char *path);
// The same, but makes what is missing, as ENTRY_KEPT. NULL if there is no memory or the tree is full.
MUST_CHECK struct entry *entry_obtain(struct entry_tree *tree, const char *path);
// The entry after `entry` among `top` and all below it, parents first; or NULL.
struct entry *entry_next(const struct entry *top, const struct entry *entry);
// Adds its path in the grant.
void entry_add_path(const struct entry *entry, struct buffer *out);
// Whether it and all below it leave the host's tree as it is.
bool entry_is_idle(const struct entry *entry);

// Takes over `origin`.
void entry_set(struct entry_tree *tree, struct entry *entry, enum entry_kind kind, uint64_t object,
	       char *origin);
// Frees it and all below it; the root is only reset.
void entry_drop(struct entry_tree *tree, struct entry *entry);
// Neither may be the root, or lie below the other.
void entry_swap(struct entry_tree *tree, struct entry *one, struct entry *other);
void entry_tree_free(struct entry_tree *tree);
