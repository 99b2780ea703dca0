#include "gofer/fs/surveyed.h"

#include <string.h>

#include "base/alloc.h"

#define MAX_BYTES (8 * MIB)

struct surveyed_folder {
	struct hash_node by_path;
	const struct root *root;
	size_t length;
	char path[];
};

bool surveyed_has(const struct surveyed *surveyed, const struct root *root, const char *path, size_t length)
{
	hash_for_each_match(folder, &surveyed->folders, hash_bytes(path, length, 0), struct surveyed_folder,
			    by_path) {
		if (folder->root == root && folder->length == length &&
		    memcmp(folder->path, path, length) == 0)
			return true;
	}
	return false;
}

void surveyed_add(struct surveyed *surveyed, const struct root *root, const char *path)
{
	if (surveyed->bytes > MAX_BYTES)
		surveyed_forget(surveyed);
	size_t length = strlen(path), size = sizeof(struct surveyed_folder) + length + 1;
	struct surveyed_folder *folder = mem_alloc(size);
	if (!folder)
		return;
	folder->root = root;
	folder->length = length;
	memcpy(folder->path, path, length + 1);
	hash_insert(&surveyed->folders, &folder->by_path, hash_bytes(path, length, 0));
	surveyed->bytes += size;
}

void surveyed_forget(struct surveyed *surveyed)
{
	hash_for_each_safe(folder, &surveyed->folders, struct surveyed_folder, by_path)
		mem_free(folder);
	hash_free(&surveyed->folders);
	*surveyed = (struct surveyed){0};
}
