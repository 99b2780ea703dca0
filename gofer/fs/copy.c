#include "gofer/fs/copy.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/host.h"
#include "base/sparse_copy.h"

int copy_make(const struct place *place, const struct blueprint *blueprint)
{
	mode_t mode = tree_mode(blueprint->mode);
	if (S_ISDIR(blueprint->mode))
		return (int)host_result(mkdirat(place->folder, place->leaf, mode));
	if (S_ISLNK(blueprint->mode))
		return (int)host_result(symlinkat(blueprint->target, place->folder, place->leaf));
	// Only with O_EXCL is it certain that what the host opens is a regular file.
	return tree_open(place->folder, place->leaf, O_CREAT | O_EXCL | blueprint->access, mode);
}

static int copy_content(const struct fs_gofer *gofer, const struct found *source, int to)
{
	SCOPED_FD int from = tree_reopen(gofer, source, O_RDONLY);
	return from < 0 ? from : sparse_copy(from, to, (off_t)source->attributes.size, true);
}

// As with cp, an attribute that cannot be read or kept does not fail the copy.
static int copy_xattrs(int from, int to)
{
	struct descriptor_path source = tree_path_of(from), target = tree_path_of(to);
	if (listxattr(source.text, NULL, 0) <= 0)
		return 0;
	SCOPED_MEM char *keys = mem_alloc_raw(XATTR_LIST_MAX + XATTR_SIZE_MAX);
	if (!keys)
		return -ENOMEM;
	char *value = keys + XATTR_LIST_MAX;
	long length = listxattr(source.text, keys, XATTR_LIST_MAX);
	for (const char *key = keys; key - keys < length; key += strlen(key) + 1) {
		long size = fs_xattr_is_served(key) ? getxattr(source.text, key, value, XATTR_SIZE_MAX) : -1;
		if (size >= 0)
			setxattr(target.text, key, value, (size_t)size, 0);
	}
	return 0;
}

static int copy_attributes(const struct found *source, int to)
{
	const struct fs_attributes *wanted = &source->attributes;
	if (!S_ISLNK(wanted->mode)) {
		int error = copy_xattrs(source->fd, to);
		if (!error)
			error = tree_set_mode(to, tree_mode(wanted->mode));
		if (error)
			return error;
	}
	return tree_set_times(to, wanted->accessed, wanted->modified);
}

int copy_file(const struct fs_gofer *gofer, const struct found *source, bool with_content,
	      const struct place *place)
{
	mode_t type = source->attributes.mode & S_IFMT;
	if (!S_ISREG(type) && !S_ISDIR(type) && !S_ISLNK(type))
		return -EPERM;
	struct link_target target;
	int error = S_ISLNK(type) ? tree_link_target(source->fd, &target) : 0;
	int made =
		error ? error : copy_make(place, &(struct blueprint){type | S_IRWXU, O_WRONLY, target.text});
	if (made < 0)
		return made;
	SCOPED_FD int copy = S_ISREG(type) ? made : tree_open(place->folder, place->leaf, O_PATH, 0);
	error = copy < 0 ? copy : 0;
	if (!error && S_ISREG(type) && with_content)
		error = copy_content(gofer, source, copy);
	if (!error)
		error = copy_attributes(source, copy);
	if (error)
		unlinkat(place->folder, place->leaf, S_ISDIR(type) ? AT_REMOVEDIR : 0);
	return error;
}

int copy_to_memory(const struct fs_gofer *gofer, const struct found *source, size_t limit, struct buffer *out)
{
	if (source->attributes.size > limit)
		return -EFBIG;
	SCOPED_FD int fd = S_ISDIR(source->attributes.mode) ? -EISDIR : tree_reopen(gofer, source, O_RDONLY);
	if (fd < 0)
		return fd;
	void *content = buffer_extend(out, source->attributes.size);
	return out->failed ? -ENOMEM : host_read_all(fd, content, source->attributes.size);
}
