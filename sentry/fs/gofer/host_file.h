// A file that is open on the host: a descriptor, or a handle where descriptors cannot pass. It has no
// position, so several of the workload's open files can share it. The most recently opened read-only ones
// stay open for a while, which makes opening a hot file again free.
#pragma once

#include "gofer/fs/io.h"
#include "sentry/fs/gofer/node.h"

struct host_file {
	struct ref ref;
	int fd;                  // or -1
	uint64_t handle;         // or 0
	struct content *content; // of a regular file that has only a handle (cache/cache.h)
	uint32_t access;         // FS_OPEN_READ and FS_OPEN_WRITE
	bool is_new;             // nobody has asked for the attributes that came with it
	bool executable;         // known not to lie on a noexec mount
	uint64_t object;         // as in struct fs_attributes
	nanos asked_at;          // when it was opened; 0 if that was ahead of its use
	struct gofer_node *node;
	unsigned generation;         // the node's, when it was opened
	struct host_file *successor; // a reference to what is used in its place (follow.h), or NULL
	struct list_node of_node, cached;
};

// What opening gave.
struct host_opening {
	struct host_file *file; // a reference; it belongs to no node yet
	struct fs_attributes attributes;
};

// The FS_OPEN_* flags for the access mode and O_TRUNC of open(2).
uint32_t host_file_flags(int open_flags);
// Opens `leaf` in the folder `dentry`, or with an empty leaf the file that `dentry` is. Sleeps.
MUST_CHECK int host_file_open(const struct dentry *dentry, struct name leaf, uint32_t flags, mode_t mode,
			      struct host_opening *out);
// Gives it to a node, which outlives it, and keeps it in the cache if it is read-only.
void host_file_attach(struct host_file *file, struct gofer_node *node);
// The same for a descriptor that is open for reading and has these attributes. It is taken if there is
// memory.
void host_file_keep(struct gofer_node *node, int *fd, const struct fs_attributes *host);
// A reference to one that the node already has, with exactly this access or with at least this; or NULL.
struct host_file *host_file_share(struct gofer_node *node, uint32_t access, bool exactly);
// For a grant of one file, whose name the host may give to another unseen: a reference to the one that was
// opened by that name for reading, as long as a name is believed; or NULL.
struct host_file *host_file_share_recent(struct gofer_node *node);
struct host_file *host_file_get(struct host_file *file);
// Takes NULL. Does not sleep.
void host_file_put(struct host_file *file);
// The same, but other tasks run while the host closes the file, which can mean flushing or deleting it.
// Sleeps.
void host_file_close(struct host_file *file);
void host_files_uncache(struct gofer_node *node);

static inline bool host_file_is_current(const struct host_file *file)
{
	return file->generation == file->node->generation && file->object == file->node->object;
}

// The file itself, or the last of its successors.
static inline struct host_file *host_file_latest(struct host_file *file)
{
	while (file->successor)
		file = file->successor;
	return file;
}

static inline void host_file_release(struct host_file **file)
{
	host_file_put(*file);
}
#define SCOPED_HOST_FILE __attribute__((cleanup(host_file_release)))

// As fs_io_perform, for at most FS_MAX_TRANSFER bytes. The caller holds a reference. Sleeps.
MUST_CHECK long host_file_io(struct host_file *file, struct fs_io *io, void *data);
// What the gofer said to an FS_IO request.
struct host_answer {
	struct buffer bytes; // that were read; the caller frees it
	struct fs_state state;
	nanos asked_at;
};

// The same by handle, and past the cache. `data` has the bytes to write. Sleeps.
MUST_CHECK long host_file_request(const struct host_file *file, struct fs_io *io, const void *data,
				  struct wire_meanwhile *meanwhile, struct host_answer *out);
// Tells its node what an fstat of it gave.
void host_file_learn(struct host_file *file, const struct fs_attributes *host, nanos asked_at);
// Brings the node's attributes up to date. Sleeps.
MUST_CHECK int host_file_refresh(struct host_file *file);
