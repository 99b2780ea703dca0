#include "sentry/fs/tmp/tmpfs.h"

#include <errno.h>
#include <linux/magic.h>
#include <string.h>

#include "base/alloc.h"
#include "platform/x86_64.h"
#include "sentry/account/quota.h"
#include "sentry/fs/tmp/node.h"

#define MAX_NODES (1 << 20)
#define EMPTY_FOLDER_SIZE 40

struct tmpfs {
	struct filesystem filesystem;
	struct content_budget budget;
};

static size_t node_count;

static struct content_budget *budget_of(struct filesystem *filesystem)
{
	return &container_of(filesystem, struct tmpfs, filesystem)->budget;
}

void tmpfs_set_size(struct inode *root, uint64_t bytes)
{
	budget_of(root->filesystem)->size = align_up(min_size(bytes, INT64_MAX), GUEST_PAGE_SIZE);
}

static int usage(struct dentry *dentry, struct statfs *out)
{
	uint64_t memory = min_size(content_capacity(), quota_limit(LIMIT_MEMORY));
	uint64_t room = min_size(memory - min_size(tmpfs_bytes_used(), memory), quota_disk_room());
	const struct content_budget *budget = budget_of(dentry->inode->filesystem);
	out->f_blocks = min_size(min_size(memory, budget->size), quota_limit(LIMIT_DISK)) / GUEST_PAGE_SIZE;
	out->f_bfree = out->f_bavail = min_size(room, content_budget_room(budget)) / GUEST_PAGE_SIZE;
	out->f_files = MAX_NODES;
	out->f_ffree = MAX_NODES - node_count;
	return 0;
}

static struct tmpfs new_filesystem(void)
{
	struct filesystem filesystem = {.type = "tmpfs",
					.magic = TMPFS_MAGIC,
					.device = filesystem_new_device(),
					.name_lifetime = NEVER,
					.usage = usage};
	return (struct tmpfs){filesystem, {.size = UINT64_MAX}};
}

// For the nodes that lie in no scratch folder.
static struct filesystem *loose_filesystem(void)
{
	static struct tmpfs loose;
	if (!loose.filesystem.type)
		loose = new_filesystem();
	return &loose.filesystem;
}

static int refresh(struct task *task, struct dentry *dentry)
{
	struct tmp_node *node = tmp_node_of(dentry->inode);
	content_recount(&node->content);
	tmp_show_content(node);
	return 0;
}

static int open_regular(struct task *task, struct dentry *dentry, int flags, struct file **out)
{
	return tmp_open(dentry->inode, flags, out);
}

static int read_link(struct task *task, struct dentry *dentry, struct buffer *target)
{
	buffer_add_text(target, tmp_node_of(dentry->inode)->target);
	return 0;
}

static int change(struct task *task, struct dentry *dentry, const struct attribute_change *change)
{
	struct tmp_node *node = tmp_node_of(dentry->inode);
	mode_t changed_bits = change->fields & CHANGE_MODE ? change->mode ^ node->inode.attributes.mode : 0;
	if ((node->seals & F_SEAL_EXEC) && (changed_bits & (S_IXUSR | S_IXGRP | S_IXOTH)))
		return -EPERM;
	int error = change->fields & CHANGE_SIZE ? tmp_resize(node, task, change->size) : 0;
	return error ? error : inode_apply_change(task, dentry, change);
}

static void release(struct inode *inode)
{
	struct tmp_node *node = tmp_node_of(inode);
	content_free(&node->content);
	tmp_free_xattrs(node);
	mem_free(node->target);
	mem_free(node);
	node_count--;
}

#define COMMON_OPS \
	.change = change, .get_xattr = tmp_get_xattr, .list_xattrs = tmp_list_xattrs, \
	.set_xattr = tmp_set_xattr, .release = release

static const struct inode_ops regular_ops = {COMMON_OPS, .refresh = refresh, .open = open_regular};
static const struct inode_ops folder_ops = {COMMON_OPS, .create = tmpfs_create};
static const struct inode_ops symlink_ops = {COMMON_OPS, .read_link = read_link};
static const struct inode_ops plain_ops = {COMMON_OPS};

bool tmpfs_holds(const struct inode *inode)
{
	return inode->ops->release == release;
}

static const struct inode_ops *ops_for(const struct creation *creation)
{
	switch (creation->mode & S_IFMT) {
	case S_IFREG:
		return &regular_ops;
	case S_IFLNK:
		return &symlink_ops;
	case S_IFDIR:
		ASSERT(!creation->folder || creation->folder->inode);
		// A folder made up inside a host folder takes no files, which would seem to reach the host.
		return !creation->folder || creation->folder->inode->ops == &folder_ops ? &folder_ops
											: &plain_ops;
	default:
		return &plain_ops;
	}
}

static int create_in(struct filesystem *filesystem, struct creation *creation)
{
	if (node_count >= MAX_NODES)
		return -ENOSPC;
	SCOPED_MEM struct tmp_node *node = mem_alloc(sizeof *node);
	if (!node || (creation->target && !(node->target = mem_strdup(creation->target))))
		return -ENOSPC;
	node->content = CONTENT_EMPTY;
	node->content.budget = budget_of(filesystem);
	node->content.is_disk = filesystem != loose_filesystem();
	node->seals = F_SEAL_SEAL;
	inode_init(&node->inode, filesystem, ops_for(creation), creation->mode);

	struct attributes *attributes = &node->inode.attributes;
	attributes->uid = creation->uid;
	attributes->gid = creation->gid;
	attributes->special_device = creation->special_device;
	attributes->born = attributes->changed;
	attributes->size = node->target ? (off_t)strlen(node->target) : 0;
	if (S_ISDIR(creation->mode)) {
		attributes->links = 2;
		attributes->size = EMPTY_FOLDER_SIZE;
	}
	node_count++;
	creation->inode = &TAKE(node)->inode;
	return 0;
}

int tmpfs_create(struct creation *creation)
{
	const struct inode *folder = creation->folder ? creation->folder->inode : NULL;
	return create_in(folder && tmpfs_holds(folder) ? folder->filesystem : loose_filesystem(), creation);
}

int tmpfs_new(mode_t mode, uid_t uid, gid_t gid, struct inode **out)
{
	SCOPED_MEM struct tmpfs *tmpfs = mem_alloc(sizeof *tmpfs);
	if (!tmpfs)
		return -ENOMEM;
	*tmpfs = new_filesystem();
	struct creation root = {.mode = S_IFDIR | (mode & ALLPERMS), .uid = uid, .gid = gid};
	int error = create_in(&tmpfs->filesystem, &root);
	if (error)
		return error;
	root.inode->filesystem = &TAKE(tmpfs)->filesystem;
	*out = root.inode;
	return 0;
}

int tmpfs_fill(struct inode *inode, const void *data, size_t size)
{
	struct tmp_node *node = tmp_node_of(inode);
	node->content.is_disk = false;
	struct io io = io_from_local(NULL, (void *)data, size);
	long result = 0;
	while (result >= 0 && io_left(&io) > 0)
		result = content_write(&node->content, &io, (off_t)io.done);
	tmp_show_content(node);
	return result < 0 ? (int)result : 0;
}
