// The extended attributes of a tmpfs node: a short list.
#include <errno.h>
#include <string.h>
#include <sys/xattr.h>

#include "base/alloc.h"
#include "sentry/fs/tmp/node.h"

#define MAX_PER_NODE 1024
#define MAX_TOTAL_BYTES (64 * MIB)

struct xattr {
	struct list_node link;
	size_t name_size, value_size;
	char bytes[]; // the name with its NUL, then the value
};

static size_t total_bytes;

static size_t size_of(size_t name_size, size_t value_size)
{
	return sizeof(struct xattr) + name_size + value_size;
}

// `passed`, if given, counts the attributes before it.
static struct xattr *find(const struct tmp_node *node, const char *name, size_t *passed)
{
	list_for_each(xattr, &node->xattrs, struct xattr, link) {
		if (strcmp(xattr->bytes, name) == 0)
			return xattr;
		if (passed)
			++*passed;
	}
	return NULL;
}

static int add(struct tmp_node *node, const char *name, const void *value, size_t value_size)
{
	size_t name_size = strlen(name) + 1, size = size_of(name_size, value_size);
	struct xattr *xattr = total_bytes + size <= MAX_TOTAL_BYTES ? mem_alloc(size) : NULL;
	if (!xattr)
		return -ENOSPC;
	xattr->name_size = name_size;
	xattr->value_size = value_size;
	memcpy(mempcpy(xattr->bytes, name, name_size), value, value_size);
	list_append(&node->xattrs, &xattr->link);
	total_bytes += size;
	return 0;
}

static void drop(struct xattr *xattr)
{
	total_bytes -= size_of(xattr->name_size, xattr->value_size);
	list_remove(&xattr->link);
	mem_free(xattr);
}

int tmp_get_xattr(struct dentry *dentry, const char *name, struct buffer *value)
{
	const struct xattr *xattr = find(tmp_node_of(dentry->inode), name, NULL);
	if (!xattr)
		return -ENODATA;
	buffer_add(value, xattr->bytes + xattr->name_size, xattr->value_size);
	return 0;
}

int tmp_list_xattrs(struct dentry *dentry, struct buffer *names)
{
	list_for_each(xattr, &tmp_node_of(dentry->inode)->xattrs, struct xattr, link)
		buffer_add(names, xattr->bytes, xattr->name_size);
	return 0;
}

int tmp_set_xattr(struct dentry *dentry, const char *name, const void *value, size_t size, int flags)
{
	struct tmp_node *node = tmp_node_of(dentry->inode);
	size_t passed = 0;
	struct xattr *old = find(node, name, &passed);
	if (old && (flags & XATTR_CREATE))
		return -EEXIST;
	if (!old && (!value || (flags & XATTR_REPLACE)))
		return -ENODATA;
	if (passed >= MAX_PER_NODE)
		return -ENOSPC;
	int error = value ? add(node, name, value, size) : 0;
	if (error)
		return error;
	if (old)
		drop(old);
	node->inode.attributes.changed = inode_now();
	return 0;
}

void tmp_free_xattrs(struct tmp_node *node)
{
	list_for_each_safe(xattr, &node->xattrs, struct xattr, link)
		drop(xattr);
}
