// The folders that guarded.h has looked through. It forgets all when it is full, which costs only another
// look. Reading it takes the gofer's `names` lock, and changing it takes that lock exclusively.
#pragma once

#include "base/hash.h"

struct root;

struct surveyed {
	struct hash_table folders;
	size_t bytes;
};

// The folder is the first `length` bytes of a path below the root.
bool surveyed_has(const struct surveyed *surveyed, const struct root *root, const char *path, size_t length);
void surveyed_add(struct surveyed *surveyed, const struct root *root, const char *path);
void surveyed_forget(struct surveyed *surveyed);
