#include "gofer/fs/layer/store.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/host.h"
#include "gofer/fs/copy.h"
#include "gofer/fs/layer/format.h"

// Beyond the inode numbers that filesystems give, yet exact as a JavaScript number.
#define FIRST_INODE ((uint64_t)1 << 52)
#define EMPTY_FOLDER_LINKS 2

struct object_name {
	char text[24];
};

struct lost_links {
	struct hash_node by_inode;
	const struct root *root;
	uint64_t device, inode;
	uint32_t count;
};

static struct object_name name_of_object(uint64_t number)
{
	struct object_name name;
	snprintf(name.text, sizeof name.text, "%" PRIu64, number);
	return name;
}

int store_open(struct store *store, const char *path)
{
	*store = (struct store){.folder = path ? tree_open_absolute(path) : -1, .objects = -1};
	return path && store->folder < 0 ? store->folder : 0;
}

void store_close(struct store *store)
{
	hash_for_each_safe(object, &store->by_number, struct stored, by_number)
		mem_free(object);
	hash_for_each_safe(lost, &store->lost_links, struct lost_links, by_inode)
		mem_free(lost);
	hash_free(&store->lost_links);
	hash_free(&store->by_number);
	hash_free(&store->by_host_inode);
	host_close(&store->objects);
	host_close(&store->folder);
}

static int prepare(struct store *store)
{
	if (store->objects >= 0)
		return 0;
	if (store->folder < 0)
		return -EROFS;
	if (mkdirat(store->folder, CHANGES_OBJECTS, S_IRWXU) != 0 && errno != EEXIST)
		return host_error();
	store->objects = tree_open(store->folder, CHANGES_OBJECTS, O_PATH | O_DIRECTORY, 0);
	return store->objects < 0 ? store->objects : 0;
}

// An object whose file is yet to be made.
struct draft {
	struct stored *object;
	struct object_name name;
	struct place place;
};

static int begin(struct store *store, const struct root *root, mode_t mode, struct draft *draft)
{
	int error = prepare(store);
	if (error)
		return error;
	draft->object = mem_alloc(sizeof *draft->object);
	if (!draft->object)
		return -ENOMEM;
	uint64_t number = ++store->last_number;
	*draft->object = (struct stored){.number = number,
					 .type = mode & S_IFMT,
					 .device = root->device,
					 .inode = FIRST_INODE + number,
					 .folder_links = EMPTY_FOLDER_LINKS,
					 .root = root};
	draft->name = name_of_object(number);
	draft->place = (struct place){store->objects, draft->name.text, false};
	return 0;
}

// Passes on the result of making the file.
static int finish(struct store *store, const struct draft *draft, int result, struct stored **out)
{
	if (result < 0) {
		mem_free(draft->object);
		return result;
	}
	hash_insert(&store->by_number, &draft->object->by_number, hash_u64(draft->object->number));
	*out = draft->object;
	return result;
}

int store_make(struct store *store, const struct root *root, const struct blueprint *blueprint,
	       struct stored **out)
{
	struct draft draft;
	int error = begin(store, root, blueprint->mode, &draft);
	return error ? error : finish(store, &draft, copy_make(&draft.place, blueprint), out);
}

int store_copy(struct fs_gofer *gofer, const struct found *source, bool with_content, struct stored **out)
{
	struct draft draft;
	int error = begin(&gofer->store, source->root, source->attributes.mode, &draft);
	return error ? error
		     : finish(&gofer->store, &draft, copy_file(gofer, source, with_content, &draft.place),
			      out);
}

int store_make_unnamed(struct store *store, int access, mode_t mode)
{
	int error = prepare(store);
	return error ? error : tree_open(store->objects, ".", O_TMPFILE | access, mode);
}

int store_link(struct store *store, const struct found *unnamed, struct stored **out)
{
	struct draft draft;
	int error = begin(store, unnamed->root, S_IFREG, &draft);
	return error ? error : finish(store, &draft, tree_link(unnamed, &draft.place), out);
}

void store_stand_in(struct store *store, struct stored *copy, const struct found *original)
{
	const struct fs_attributes *host = &original->attributes;
	copy->device = host->device;
	copy->inode = host->inode;
	copy->born = host->born;
	if (S_ISDIR(host->mode) || host->links < 2)
		return;
	copy->stands_for_links = true;
	copy->host_names = host->links - 1;
	hash_insert(&store->by_host_inode, &copy->by_host_inode, hash_u64(host->inode));
}

void store_tidy(struct store *store, struct stored *object)
{
	// A stand-in is kept to the end, since the host may give its file further names.
	if (!object || object->names || object->stands_for_links)
		return;
	unlinkat(store->objects, name_of_object(object->number).text,
		 S_ISDIR(object->type) ? AT_REMOVEDIR : 0);
	hash_remove(&store->by_number, &object->by_number);
	mem_free(object);
}

static struct lost_links *lost_links_of(const struct store *store, const struct root *root,
					const struct fs_attributes *host)
{
	hash_for_each_match(lost, &store->lost_links, hash_u64(host->inode), struct lost_links, by_inode) {
		if (lost->root == root && lost->device == host->device && lost->inode == host->inode)
			return lost;
	}
	return NULL;
}

static bool has_other_names(const struct fs_attributes *host)
{
	return host->links > 1 && !S_ISDIR(host->mode);
}

void store_lose_link(struct store *store, const struct root *root, const struct fs_attributes *host)
{
	if (!has_other_names(host))
		return;
	struct lost_links *lost = lost_links_of(store, root, host);
	if (!lost) {
		lost = mem_alloc(sizeof *lost);
		if (!lost)
			return;
		*lost = (struct lost_links){.root = root, .device = host->device, .inode = host->inode};
		hash_insert(&store->lost_links, &lost->by_inode, hash_u64(host->inode));
	}
	lost->count++;
}

void store_discount_links(const struct store *store, const struct root *root, struct fs_attributes *host)
{
	const struct lost_links *lost = has_other_names(host) ? lost_links_of(store, root, host) : NULL;
	if (lost)
		host->links = lost->count < host->links ? host->links - lost->count : 1;
}

struct stored *store_get(const struct store *store, uint64_t number)
{
	hash_for_each_match(object, &store->by_number, hash_u64(number), struct stored, by_number) {
		if (object->number == number)
			return object;
	}
	return NULL;
}

struct stored *store_stand_in_for(const struct store *store, const struct root *root,
				  const struct fs_attributes *host)
{
	if (!has_other_names(host))
		return NULL;
	hash_for_each_match(object, &store->by_host_inode, hash_u64(host->inode), struct stored,
			    by_host_inode) {
		if (object->root == root && object->device == host->device && object->inode == host->inode)
			return object;
	}
	return NULL;
}

static void disguise(const struct stored *object, struct fs_attributes *attributes)
{
	attributes->object = object->number;
	attributes->device = object->device;
	attributes->inode = object->inode;
	attributes->links = S_ISDIR(object->type) ? object->folder_links : object->names + object->host_names;
	if (object->born.seconds)
		attributes->born = object->born;
}

int store_stat(const struct store *store, const struct stored *object, struct fs_attributes *out)
{
	int error = tree_stat(store->objects, name_of_object(object->number).text, out);
	if (!error)
		disguise(object, out);
	return error;
}

int store_find(const struct store *store, const struct stored *object, struct found *out)
{
	struct object_name name = name_of_object(object->number);
	int error = tree_find_at(object->root, &(struct place){store->objects, name.text, false}, 0, out);
	if (!error)
		disguise(object, &out->attributes);
	return error;
}
