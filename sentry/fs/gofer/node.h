// A host file as an inode. A node holds nothing on the host unless the file is open, and there is one for
// each file in a grant however many names it has.
#pragma once

#include "sentry/fs/gofer/call.h"

// Leaves time for the call itself within the 100 ms in which a host edit shows.
#define GOFER_LIFETIME (80 * MILLISECOND)
// The host's own programs and libraries, which every process reads, change only when a package is installed.
#define SYSTEM_LIFETIME (900 * MILLISECOND)

struct host_file;

struct gofer_node {
	struct inode inode;
	struct hash_node by_identity;
	bool listed; // in the table by identity
	uint64_t host_device;
	uint64_t object;     // as in struct fs_attributes
	unsigned generation; // how often it has come to stand for another host file (follow.h)
	nanos known_at;      // when its attributes were asked for
	nanos outdated_at;   // when we last changed them
	bool changed_alone;  // it has no name by which to change it on the host, so only its size is the
			     // host's
	char *target;        // of a symlink, once known

	// For the disk limit (space.h).
	off_t counted_size, held_for_copy, left_behind;
	unsigned copiers;
	bool has_lost_a_name; // or never had one
	bool was_made_unnamed, has_room_past_end;

	struct list host_files;
	unsigned open_count, writer_count;
	// The host descriptions that carry the sandbox's locks.
	struct host_file *range_locks, *whole_lock;
	uint64_t unnamed_handle; // from O_TMPFILE until it is linked; its host file owns it
	// Where it was last linked while open, for when the name it was opened by is gone.
	struct dentry *link_folder;
	char *link_name;

	unsigned watch_count;

	// For reading ahead (ahead.h).
	nanos visited_at;
	uint64_t listing_ticket;
	bool is_ahead;
	bool has_unsketched_files; // a folder, some of whose listed names were not worth caching
	// How many of a folder's names were needed stale, and since when.
	uint32_t stale_names;
	nanos first_stale_at;
};

extern const struct inode_ops gofer_inode_ops;

static inline struct gofer_node *node_of(const struct inode *inode)
{
	return container_of(inode, struct gofer_node, inode);
}

static inline struct gofer_grant *grant_of(const struct inode *inode)
{
	return container_of(inode->filesystem, struct gofer_grant, filesystem);
}

// How long what the host said of it is believed.
static inline nanos node_lifetime(const struct gofer_node *node)
{
	return node->inode.filesystem->name_lifetime;
}

// Whether its names are the gofer's business alone, so that the host's link count and locks mean nothing.
static inline bool node_is_layered(const struct gofer_node *node)
{
	return node->object || grant_of(&node->inode)->is_staged;
}

// Whether it is still the host's own in a staged grant, so that no change or removal frees any of it.
static inline bool node_awaits_copy(const struct gofer_node *node)
{
	return grant_of(&node->inode)->is_staged && !node->object && !node->was_made_unnamed;
}

// A reference to the node of the file that has these attributes, or NULL if there is no memory.
MUST_CHECK struct inode *node_obtain(struct gofer_grant *grant, const struct fs_attributes *host,
				     nanos asked_at);
// Whether these are the attributes of this very file. The node of a granted file stands for whichever file
// has that name, since nothing looks the name up again.
bool node_is(const struct gofer_node *node, const struct fs_attributes *host);
void node_update(struct gofer_node *node, const struct fs_attributes *host, nanos asked_at);
// The same, for attributes that our own call has just produced, which may be those of a copy with another
// identity.
void node_become(struct gofer_node *node, const struct fs_attributes *host);
// We changed it, so the next stat asks the host.
void node_outdate(struct gofer_node *node);
bool node_is_fresh(const struct gofer_node *node);
// One of its names was removed or replaced.
void node_unlinked(struct gofer_node *node);
void node_release(struct inode *inode);

// Whether the gofer can still be told which file this is.
bool node_has_name(const struct dentry *dentry);
// Adds the name of the file and its inode number.
void node_add_name(struct gofer_call *call, const struct dentry *dentry);
// Begins a call whose request starts with this file as an object.
struct gofer_call node_call_begin(enum fs_operation operation, const struct dentry *dentry);
// Passes on the result of such a call. If the name has come to mean something else it is expired, and the
// result is -ESTALE, upon which the VFS walks the path again.
int node_call_result(struct dentry *dentry, int result);

void node_remember_link(struct gofer_node *node, struct dentry *folder, struct name name);
// May sleep.
void node_forget_link(struct gofer_node *node);
