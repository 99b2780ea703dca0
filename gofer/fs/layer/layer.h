// A grant as it shows inside: the host's tree, under the entries that staged or held changes have laid over
// it. This is the reading half; edit.h is the other. Nothing here judges a name. Call these with the gofer's
// `names` lock held, unless the layer is not in use.
#pragma once

#include <stdatomic.h>

#include "gofer/fs/layer/entries.h"
#include "gofer/fs/tree.h"

// Each grant that can be changed has one.
struct layer {
	struct entry_tree entries;
	atomic_bool is_in_use; // it has an entry, or in a staged grant has ever had one
	bool is_announced;     // in the journal
};

static inline bool root_is_staged(const struct root *root)
{
	return root->grant->access == GRANT_STAGE;
}

static inline bool layer_is_in_use(const struct root *root)
{
	return root->layer && root->layer->is_in_use;
}

// Where a name lies in the layer. It holds until the layer changes.
struct spot {
	struct entry *entry; // its own, or NULL
	// Its name in its parent's place, as a path below the root; NULL if the host does not show in the
	// parent.
	const char *slot;
	bool is_in_stored_folder; // at any depth
	char *moved_slot;         // owns `slot` where that differs from the name
};

// -ENOENT or -ENOTDIR if the layer says that its folder does not exist.
MUST_CHECK int layer_locate(struct file_name name, struct spot *out);
void spot_release(struct spot *spot);
#define SCOPED_SPOT __attribute__((cleanup(spot_release)))
// The path of what the host shows there, or NULL if it shows nothing.
const char *spot_on_host(const struct spot *spot);

// As tree_find_name and tree_stat.
MUST_CHECK int layer_find(struct file_name name, uint64_t inode, struct found *out);
MUST_CHECK int layer_stat(struct file_name name, struct fs_attributes *out);

// One name in a folder.
struct listed {
	const char *leaf;
	mode_t type; // 0 if it takes listed_stat to know
	uint64_t inode;
	const struct entry *entry;
	struct file_name folder;
	int host_folder;
};

// A negative errno ends the listing, and is its result. It must not change the layer.
typedef int layer_visitor(void *context, const struct listed *listed);
MUST_CHECK int layer_list(struct file_name folder, layer_visitor *visit, void *context);
MUST_CHECK int listed_stat(const struct listed *listed, struct fs_attributes *out);
// Adds a u32 type and a string for each name.
MUST_CHECK int layer_list_names(struct file_name folder, struct buffer *out);
// The same for the host's own folder, whatever the layer hides or replaces in it.
MUST_CHECK int layer_list_host_names(struct file_name folder, struct buffer *out);
// 0 or -ENOTEMPTY.
MUST_CHECK int layer_check_empty(struct file_name folder);
