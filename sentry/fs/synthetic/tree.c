#include "sentry/fs/synthetic/tree.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "sentry/fs/synthetic/text_file.h"
#include "sentry/vfs/folder.h"
#include "sentry/vfs/hooks.h"

struct node {
	struct inode inode;
	struct query query; // without a task
};

static const struct inode_ops node_ops, magic_link_ops;

static struct query query_about(struct task *task, const struct dentry *dentry)
{
	struct query query = container_of(dentry->inode, struct node, inode)->query;
	query.task = task;
	return query;
}

// A folder's entries, from NULL to NULL.
static const struct entry *next_child(const struct entry *folder, const struct entry *child)
{
	if (child)
		child++;
	else
		child = folder->children;
	if (!child || child->name)
		return child;
	const struct entry *end_of_first = folder->children;
	while (end_of_first->name)
		end_of_first++;
	return child == end_of_first ? folder->more_children : NULL;
}

// The same entry has the same number every time, as programs that compare two stats expect.
static uint64_t inode_number(const struct inode *folder, struct name name)
{
	const uint64_t range = UINT32_MAX - 2;
	return hash_bytes(name.text, name.length, folder->attributes.number) % range + 2;
}

static struct node *node_new(struct filesystem *filesystem, const struct query *query, uint64_t number)
{
	const struct entry *entry = query->entry;
	struct node *node = mem_alloc(sizeof(*node));
	if (!node)
		return NULL;
	inode_init(&node->inode, filesystem, entry->jump ? &magic_link_ops : &node_ops, entry->mode);
	node->inode.attributes.number = number;
	node->inode.attributes.special_device = entry->device;
	node->query = *query;
	node->query.task = NULL;
	return node;
}

// Plain decimal, as in the listing; -1 for anything else.
static int parse_number(const char *text, size_t length)
{
	if (!length || (length > 1 && text[0] == '0'))
		return -1;
	long number = 0;
	for (size_t i = 0; i < length; i++) {
		if (text[i] < '0' || text[i] > '9')
			return -1;
		number = number * 10 + (text[i] - '0');
		if (number > INT_MAX)
			return -1;
	}
	return (int)number;
}

// Turns a query about a folder into one about the child with that name.
static bool descend(struct query *query, struct name name)
{
	const struct entry *folder = query->entry;
	for (const struct entry *child = next_child(folder, NULL); child; child = next_child(folder, child)) {
		size_t length = strlen(child->name);
		if (name.length < length || memcmp(name.text, child->name, length) != 0)
			continue;
		int number = child->next ? parse_number(name.text + length, name.length - length) : -1;
		if (child->next ? number < 0 : name.length != length)
			continue;
		if (child->next)
			query->keys[child->key] = number;
		query->entry = child;
		return true;
	}
	return false;
}

static int node_lookup(const struct lookup *lookup, struct dentry **out)
{
	struct query query = query_about(lookup->task, lookup->folder);
	if (!descend(&query, lookup->name))
		return -ENOENT;

	const struct inode *folder = lookup->folder->inode;
	const struct dentry *cached = dentry_peek(lookup->folder, lookup->name);
	SCOPED_INODE struct inode *inode = cached && cached->inode ? inode_get(cached->inode) : NULL;
	if (!inode) {
		struct node *node = node_new(folder->filesystem, &query, inode_number(folder, lookup->name));
		if (!node)
			return -ENOMEM;
		inode = &node->inode;
	}
	inode->attributes.uid = folder->attributes.uid;
	inode->attributes.gid = folder->attributes.gid;
	if (query.entry->exists && !query.entry->exists(&query, &inode->attributes))
		return -ENOENT;
	*out = dentry_fill(lookup->folder, lookup->name, inode, clock_now());
	return *out ? 0 : -ENOMEM;
}

static void list_name(struct listing *listing, const struct inode *folder, const char *text, mode_t mode)
{
	listing_add(listing, name_of(text), inode_number(folder, name_of(text)), mode);
}

static int node_list(struct task *task, struct dentry *folder, struct listing *listing)
{
	struct query query = query_about(task, folder);
	const struct entry *parent = query.entry;
	for (const struct entry *child = next_child(parent, NULL); child; child = next_child(parent, child)) {
		if (!child->next) {
			list_name(listing, folder->inode, child->name, child->mode);
			continue;
		}
		for (int number = child->next(&query, -1); number >= 0;
		     number = child->next(&query, number)) {
			char name[NAME_MAX];
			snprintf(name, sizeof(name), "%s%d", child->name, number);
			list_name(listing, folder->inode, name, child->mode);
		}
	}
	return 0;
}

static int node_refresh(struct task *task, struct dentry *dentry)
{
	struct query query = query_about(task, dentry);
	if (query.entry->exists)
		query.entry->exists(&query, &dentry->inode->attributes);
	return 0;
}

static int node_open(struct task *task, struct dentry *dentry, int flags, struct file **out)
{
	struct query query = query_about(task, dentry);
	const struct entry *entry = query.entry;
	if (S_ISCHR(entry->mode))
		return character_device_open(task, dentry->inode->attributes.special_device, flags, out);
	flags &= ~O_TRUNC;
	return entry->open ? entry->open(&query, flags, out) : text_file_open(&query, flags, out);
}

int entry_show_number(const struct query *query, struct buffer *out)
{
	buffer_printf(out, "%" PRIu64 "\n", *(const uint64_t *)query->entry->data);
	return 0;
}

int entry_show(const struct query *query, struct buffer *out)
{
	int error = 0;
	if (query->entry->show)
		error = query->entry->show(query, out);
	else
		buffer_add_text(out, query->entry->text);
	return !error && out->failed ? -ENOMEM : error;
}

static int node_read_link(struct task *task, struct dentry *dentry, struct buffer *target)
{
	struct query query = query_about(task, dentry);
	return entry_show(&query, target);
}

static int node_jump(struct task *task, struct dentry *dentry, struct path *out)
{
	struct query query = query_about(task, dentry);
	return query.entry->jump(&query, out);
}

static int node_change(struct task *task, struct dentry *dentry, const struct attribute_change *change)
{
	bool is_device = S_ISCHR(dentry->inode->attributes.mode);
	if (!is_device && change->fields & (CHANGE_MODE | CHANGE_UID | CHANGE_GID))
		return -EPERM;
	return inode_apply_change(task, dentry, change);
}

static void node_release(struct inode *inode)
{
	mem_free(container_of(inode, struct node, inode));
}

static const struct inode_ops node_ops = {
	.lookup = node_lookup,
	.list = node_list,
	.refresh = node_refresh,
	.open = node_open,
	.read_link = node_read_link,
	.change = node_change,
	.release = node_release,
};

static const struct inode_ops magic_link_ops = {
	.refresh = node_refresh,
	.read_link = node_read_link,
	.jump = node_jump,
	.release = node_release,
};

const struct query *synthetic_query(const struct inode *inode)
{
	bool is_node = inode->ops == &node_ops || inode->ops == &magic_link_ops;
	return is_node ? &container_of(inode, struct node, inode)->query : NULL;
}

int synthetic_create(struct filesystem *filesystem, const struct entry *root, struct inode **out)
{
	if (!filesystem->device)
		filesystem->device = filesystem_new_device();
	struct node *node = node_new(filesystem, &(struct query){.entry = root, .keys = {-1, -1, -1}}, 1);
	if (!node)
		return -ENOMEM;
	*out = &node->inode;
	return 0;
}
