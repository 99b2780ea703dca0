#include "sentry/vfs/dentry.h"

#include <string.h>

#include "base/alloc.h"
#include "platform/platform.h"
#include "sentry/vfs/cache.h"

#define MAX_UNUSED_NAMES 16384

// A child counts as a user of its folder, so only leaves are ever unused.
static struct {
	struct hash_table by_name;
	struct list unused; // least recently used first
	size_t unused_count;
	struct list doomed;
	bool collecting;
} cache;

struct name name_of(const char *text)
{
	return (struct name){text, strlen(text)};
}

static bool names_equal(struct name a, struct name b)
{
	return a.length == b.length && memcmp(a.text, b.text, a.length) == 0;
}

bool name_is(struct name name, const char *text)
{
	return names_equal(name, name_of(text));
}

static uint64_t hash_of(const struct dentry *folder, struct name name)
{
	return hash_bytes(name.text, name.length, (uintptr_t)folder);
}

static bool is_in_tree(const struct dentry *dentry)
{
	return list_is_linked(&dentry->sibling);
}

struct dentry *dentry_peek(const struct dentry *folder, struct name name)
{
	hash_for_each_match(dentry, &cache.by_name, hash_of(folder, name), struct dentry, by_name)
		if (dentry->parent == folder && names_equal(dentry->name, name))
			return dentry;
	return NULL;
}

struct dentry *dentry_get(struct dentry *dentry)
{
	ASSERT(dentry->users < UINT32_MAX);
	if (dentry->users++ == 0) {
		cache.unused_count -= dentry->unused.list == &cache.unused;
		list_remove(&dentry->unused);
	}
	return dentry;
}

static void drop_user(struct dentry *dentry)
{
	ASSERT(dentry->users > 0);
	if (--dentry->users > 0)
		return;
	if (!is_in_tree(dentry)) {
		list_append(&cache.doomed, &dentry->unused);
	} else if (!dentry->resident) {
		list_append(&cache.unused, &dentry->unused);
		cache.unused_count++;
	}
}

static void free_name(struct dentry *dentry)
{
	if (dentry->name.text != dentry->first_name)
		mem_free((char *)dentry->name.text);
}

static void destroy(struct dentry *dentry)
{
	struct inode *inode = dentry->inode;
	list_remove(&dentry->unused);
	if (dentry->parent)
		drop_user(dentry->parent);
	free_name(dentry);
	mem_free(dentry);
	inode_put(inode);
}

static bool needs_collecting(void)
{
	return !list_is_empty(&cache.doomed) || cache.unused_count > MAX_UNUSED_NAMES;
}

// Releasing an inode may put further names, or sleep while another fiber does: this one loop takes them all.
static void collect(void)
{
	cache.collecting = true;
	while (needs_collecting()) {
		if (list_is_empty(&cache.doomed))
			dentry_detach(list_first(&cache.unused, struct dentry, unused));
		destroy(list_first(&cache.doomed, struct dentry, unused));
	}
	cache.collecting = false;
}

void dentry_put(struct dentry *dentry)
{
	if (!dentry)
		return;
	drop_user(dentry);
	if (needs_collecting() && !cache.collecting)
		collect();
}

struct dentry *dentry_new(struct dentry *folder, struct name name, struct inode *inode)
{
	struct dentry *dentry = mem_alloc(sizeof *dentry + name.length + 1);
	if (!dentry)
		return NULL;
	dentry->name = (struct name){memcpy(dentry->first_name, name.text, name.length), name.length};
	dentry->parent = folder ? dentry_get(folder) : NULL;
	dentry->inode = inode ? inode_get(inode) : NULL;
	dentry->users = 1;
	return dentry;
}

// `folder` is NULL above a mount's root.
static void end_answers_in(const struct dentry *folder)
{
	platform_next_epoch(!folder || folder->inode->filesystem->is_settled);
}

static void leave_tree(struct dentry *dentry)
{
	if (!is_in_tree(dentry))
		return;
	end_answers_in(dentry->parent);
	hash_remove(&cache.by_name, &dentry->by_name);
	list_remove(&dentry->sibling);
}

// Residents come first among the children, so that finding them takes no search.
static void enter_tree(struct dentry *dentry)
{
	struct dentry *old = dentry_peek(dentry->parent, dentry->name);
	if (old)
		dentry_detach(old);
	hash_insert(&cache.by_name, &dentry->by_name, hash_of(dentry->parent, dentry->name));
	if (dentry->resident)
		list_prepend(&dentry->parent->children, &dentry->sibling);
	else
		list_append(&dentry->parent->children, &dentry->sibling);
	dentry->attached = true;
}

void dentry_attach_resident(struct dentry *dentry)
{
	end_answers_in(dentry->parent);
	dentry->resident = true;
	dentry->known_at = NEVER;
	enter_tree(dentry);
}

void dentry_detach(struct dentry *dentry)
{
	for (struct dentry *at = dentry;; at = at->parent) {
		while (!list_is_empty(&at->children))
			at = list_first(&at->children, struct dentry, sibling);
		dentry_get(at);
		leave_tree(at);
		at->attached = false;
		drop_user(at);
		if (at == dentry)
			return;
	}
}

struct dentry *dentry_fill(struct dentry *folder, struct name name, struct inode *inode, nanos asked_at)
{
	struct dentry *known = dentry_peek(folder, name);
	if (known && (known->known_at > asked_at || known->inode == inode)) {
		dentry_renew(known, asked_at);
		return dentry_get(known);
	}
	if (known)
		dentry_detach(known);

	struct dentry *dentry = dentry_new(folder, name, inode);
	if (!dentry)
		return NULL;
	dentry->known_at = asked_at;
	dentry->attached = true;
	// A name that is never believed twice stays out of the tree, where a later answer cannot displace it.
	if (folder->inode->filesystem->name_lifetime > 0)
		enter_tree(dentry);
	return dentry;
}

void dentry_renew(struct dentry *dentry, nanos asked_at)
{
	dentry->known_at = max_i64(dentry->known_at, asked_at);
}

void dentry_expire(struct dentry *dentry)
{
	end_answers_in(dentry->parent);
	if (dentry->known_at != NEVER)
		dentry->known_at = INT64_MIN;
}

static void set_place(struct dentry *dentry, struct dentry *folder, char *text)
{
	dentry_get(folder);
	drop_user(dentry->parent);
	dentry->parent = folder;
	free_name(dentry);
	dentry->name = name_of(text);
}

void dentry_move(struct dentry *dentry, struct dentry *folder, char *text)
{
	end_answers_in(folder);
	leave_tree(dentry);
	set_place(dentry, folder, text);
	enter_tree(dentry);
}

void dentry_exchange(struct dentry *first, char *first_text, struct dentry *second, char *second_text)
{
	struct dentry *first_folder = dentry_get(first->parent);
	leave_tree(second);
	dentry_move(first, second->parent, first_text);
	dentry_move(second, first_folder, second_text);
	drop_user(first_folder);
}

void dentry_pin(struct dentry *dentry)
{
	dentry_get(dentry);
	for (; dentry->parent; dentry = dentry->parent) {
		dentry->known_at = NEVER;
		if (!is_in_tree(dentry))
			enter_tree(dentry);
	}
}

bool dentry_is_within(const struct dentry *dentry, const struct dentry *ancestor)
{
	while (dentry && dentry != ancestor)
		dentry = dentry->parent;
	return dentry;
}

bool dentry_has_residents(const struct dentry *folder)
{
	const struct dentry *first = list_first(&folder->children, struct dentry, sibling);
	return first && first->resident;
}

void dentry_format(const struct dentry *dentry, const struct dentry *top, struct buffer *out)
{
	size_t length = 0;
	for (const struct dentry *at = dentry; at != top && at->parent; at = at->parent)
		length += 1 + at->name.length;
	char *text = buffer_extend(out, length);
	for (const struct dentry *at = dentry; text && at != top && at->parent; at = at->parent) {
		length -= 1 + at->name.length;
		text[length] = '/';
		memcpy(text + length + 1, at->name.text, at->name.length);
	}
}
