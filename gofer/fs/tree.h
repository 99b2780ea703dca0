// From names to host descriptors. Every walk starts at a grant's descriptor, cannot leave it, and follows no
// symlink. A file is first held with O_PATH, which has no effect on a FIFO or a device, and is opened for
// real only through that descriptor, once its type is known, unless the host itself can be told which type to
// open. Nothing here judges a name: that is rules.h.
#pragma once

#include <dirent.h>
#include <limits.h>

#include "gofer/fs/name.h"

// A name as the folder that holds it and its last part, which need not exist.
struct place {
	int folder;
	const char *leaf;
	bool owns_folder;
};

void place_release(struct place *place);
#define SCOPED_PLACE __attribute__((cleanup(place_release)))

// An existing file of any type, and what it was when it was found.
struct found {
	int fd; // with O_PATH, unless it is a handle's or is readable
	bool is_readable;
	struct fs_attributes attributes;
	const struct root *root;
};

#define NOT_FOUND ((struct found){.fd = -1})
void found_release(struct found *found);
#define SCOPED_FOUND __attribute__((cleanup(found_release)))

// Opens the grant of `root` and fills in the rest of it.
MUST_CHECK int tree_open_root(struct root *root);

// Opens a folder that is no grant, with O_PATH.
MUST_CHECK int tree_open_absolute(const char *path);

// Opens `path` below `folder`, close-on-exec. A symlink at its end is opened as such with O_PATH.
MUST_CHECK int tree_open(int folder, const char *path, int flags, mode_t mode);
// `leaf` is one part, or "" for `folder` itself, which may then be any file.
MUST_CHECK int tree_stat(int folder, const char *leaf, struct fs_attributes *out);

struct link_target {
	char text[PATH_MAX];
};

MUST_CHECK int tree_link_target(int fd, struct link_target *out);

// The most that one step of a listing takes from the host.
#define TREE_LIST_BATCH (8 * KIB)
// A negative errno ends the listing.
typedef int tree_visitor(void *context, int folder, const struct dirent64 *entry);
// Visits the next entries of an open folder, but for "." and "..". Gives 1 if there may be more.
MUST_CHECK int tree_list_some(int folder, tree_visitor *visit, void *context);

// Makes and opens a regular file, if the name is free.
MUST_CHECK int tree_create(struct file_name name, int access, mode_t mode);

MUST_CHECK int tree_find_place(struct file_name name, struct place *out);
// `inode` is what the place must hold, or 0.
MUST_CHECK int tree_find_at(const struct root *root, const struct place *place, uint64_t inode,
			    struct found *out);
MUST_CHECK int tree_find_name(struct file_name name, uint64_t inode, struct found *out);
// As tree_find_name, but a file of this type, S_IFREG or S_IFDIR, may come open for reading.
MUST_CHECK int tree_find_opened(struct file_name name, uint64_t inode, mode_t type, struct found *out);
MUST_CHECK int tree_find_handle(struct fs_gofer *gofer, uint64_t number, struct found *out);

// Opens for real what was found, which must be a regular file or a folder.
MUST_CHECK int tree_reopen(const struct fs_gofer *gofer, const struct found *found, int flags);

// The same, but it may take the descriptor of `found`.
MUST_CHECK int tree_open_found(const struct fs_gofer *gofer, struct found *found, int flags);

// The bits of a mode that may reach the host.
mode_t tree_mode(uint32_t mode);
// These act on exactly the file that was found or that the descriptor holds, even a symlink.
MUST_CHECK int tree_set_mode(int fd, mode_t mode);
MUST_CHECK int tree_set_size(int fd, off_t size);
MUST_CHECK int tree_set_times(int fd, struct fs_time accessed, struct fs_time modified);
MUST_CHECK int tree_link(const struct found *file, const struct place *place);

// A path to exactly the file that a descriptor holds, for host calls that refuse an O_PATH descriptor.
struct descriptor_path {
	char text[32];
};

struct descriptor_path tree_path_of(int fd);
