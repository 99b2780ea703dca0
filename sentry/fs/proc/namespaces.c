// /proc/PID/ns. The sandbox is one namespace of each kind, and there is no way to make or enter another.
#include <errno.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <stdio.h>

#include "base/alloc.h"
#include "sentry/fs/proc/subject.h"
#include "sentry/fs/proc/tables.h"

// Linux numbers its first namespaces downward from here.
#define FIRST_NUMBER 0xefffffffU

struct namespace_node {
	struct inode inode;
	int kind; // CLONE_NEW*
};

static long namespace_ioctl(struct file *file, struct task *task, unsigned request, struct uaddr argument)
{
	int kind = container_of(file_inode(file), struct namespace_node, inode)->kind;
	switch (request) {
	case NS_GET_NSTYPE:
		return kind;
	case NS_GET_PARENT:
		return kind == CLONE_NEWPID || kind == CLONE_NEWUSER ? -EPERM : -EINVAL;
	case NS_GET_USERNS:
		return -EPERM;
	case NS_GET_OWNER_UID:
		return kind == CLONE_NEWUSER ? copy_to_user(task, argument, &(uid_t){0}, sizeof(uid_t))
					     : -EINVAL;
	default:
		return -ENOTTY;
	}
}

static void release_file(struct file *file)
{
	mem_free(file);
}

static int open_namespace(struct task *task, struct dentry *dentry, int flags, struct file **out)
{
	static const struct file_ops ops = {.ioctl = namespace_ioctl, .release = release_file};
	*out = mem_alloc(sizeof(**out));
	if (!*out)
		return -ENOMEM;
	file_init(*out, &ops, flags);
	return 0;
}

static void release_node(struct inode *inode)
{
	mem_free(container_of(inode, struct namespace_node, inode));
}

static int jump_to_namespace(const struct query *query, struct path *out)
{
	static const struct inode_ops ops = {.open = open_namespace, .release = release_node};
	static struct filesystem filesystem = {.type = "nsfs", .magic = NSFS_MAGIC};
	struct task *task;
	int error = subject_inspect(query, &task);
	if (error)
		return error;
	struct namespace_node *node = mem_alloc(sizeof(*node));
	if (!node)
		return -ENOMEM;
	if (!filesystem.device)
		filesystem.device = filesystem_new_device();
	SCOPED_INODE struct inode *inode = &node->inode;
	inode_init(inode, &filesystem, &ops, S_IFREG | 0444);
	inode->attributes.number = FIRST_NUMBER - (query->entry - proc_namespace_entries);
	node->kind = *(const int *)query->entry->data;

	// Only a file can be given a place outside the tree.
	char name[32];
	snprintf(name, sizeof(name), "%s:[%" PRIu64 "]", query->entry->name, inode->attributes.number);
	SCOPED_FILE struct file *file = NULL;
	error = open_namespace(task, NULL, O_RDONLY, &file);
	if (!error)
		error = file_attach_inode(file, inode, name);
	if (!error)
		*out = path_get(&file->path);
	return error;
}

#define ENTRY_NAMESPACE(called, kind) \
	{ \
		.name = (called), .mode = S_IFLNK | 0777, .show = proc_show_jump, .jump = jump_to_namespace, \
		.data = &(const int) \
		{ \
			kind \
		} \
	}

const struct entry proc_namespace_entries[] = {
	ENTRY_NAMESPACE("ipc", CLONE_NEWIPC),
	ENTRY_NAMESPACE("uts", CLONE_NEWUTS),
	ENTRY_NAMESPACE("pid", CLONE_NEWPID),
	ENTRY_NAMESPACE("mnt", CLONE_NEWNS),
	ENTRY_NAMESPACE("net", CLONE_NEWNET),
	ENTRY_NAMESPACE("user", CLONE_NEWUSER),
	{0},
};
