// The objects of the change folder: the files that hold what is staged or held. They lie side by side under
// numbers, so no name that the workload chose is ever made there. Nothing is made before the first object.
#pragma once

#include "base/hash.h"
#include "gofer/fs/protocol.h"

struct blueprint;
struct found;
struct fs_gofer;
struct root;

struct stored {
	uint64_t number;
	struct hash_node by_number;
	mode_t type;
	uint32_t names; // the entries that are bound to it
	// How it shows inside.
	uint64_t device, inode;
	struct fs_time born; // zero for its own
	uint32_t folder_links;
	// A staged copy of a file with several names stands in for the others too.
	bool stands_for_links;
	uint32_t host_names; // those of them that have no entry
	const struct root *root;
	struct hash_node by_host_inode;
};

struct store {
	int folder;  // the change folder, or -1 if there is none
	int objects; // -1 until it is needed
	uint64_t last_number;
	struct hash_table by_number, by_host_inode;
	struct hash_table lost_links; // of staged host files that have other names, and no copy
};

// `path` may be NULL, and then nothing can be stored.
MUST_CHECK int store_open(struct store *store, const char *path);
void store_close(struct store *store);

// A new object has no name: bind it, or give it to store_tidy.
// Gives the descriptor of a regular file, and else 0.
MUST_CHECK int store_make(struct store *store, const struct root *root, const struct blueprint *blueprint,
			  struct stored **out);
MUST_CHECK int store_copy(struct fs_gofer *gofer, const struct found *source, bool with_content,
			  struct stored **out);
// Opens a file that has no name, and can be linked by store_link.
MUST_CHECK int store_make_unnamed(struct store *store, int access, mode_t mode);
// -EXDEV unless the file is from store_make_unnamed or lies on the same filesystem.
MUST_CHECK int store_link(struct store *store, const struct found *unnamed, struct stored **out);
// Makes a copy pass for the host file that it was made from.
void store_stand_in(struct store *store, struct stored *copy, const struct found *original);
// Removes the object if nothing leads to it any more. Takes NULL.
void store_tidy(struct store *store, struct stored *object);

// One name of this host file is gone from a staged grant. If there is no memory, its count stays as it was.
void store_lose_link(struct store *store, const struct root *root, const struct fs_attributes *host);
// Takes those names from the count of a host file that has no stand-in.
void store_discount_links(const struct store *store, const struct root *root, struct fs_attributes *host);

// Each gives NULL if there is none.
struct stored *store_get(const struct store *store, uint64_t number);
struct stored *store_stand_in_for(const struct store *store, const struct root *root,
				  const struct fs_attributes *host);

MUST_CHECK int store_stat(const struct store *store, const struct stored *object, struct fs_attributes *out);
MUST_CHECK int store_find(const struct store *store, const struct stored *object, struct found *out);
