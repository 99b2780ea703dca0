#include "sentry/vfs/path.h"

#include <errno.h>

#include "sentry/task/task.h"
#include "sentry/vfs/cache.h"
#include "sentry/vfs/fs_context.h"
#include "sentry/vfs/mount.h"

struct path path_get(const struct path *path)
{
	return (struct path){path->mount, dentry_get(path->dentry)};
}

void path_put(struct path *path)
{
	struct dentry *dentry = path->dentry;
	*path = (struct path){0};
	dentry_put(dentry);
}

static bool is_in_mount_below(const struct path *path, const struct path *top)
{
	return path->mount == top->mount && dentry_is_within(path->dentry, top->dentry);
}

// Where the way up from `path` has crossed `count` mount points.
static const struct path *climb(const struct path *path, size_t count)
{
	while (count-- > 0)
		path = &path->mount->point;
	return path;
}

// Starts from the real root if `path` is not below `root`.
static void format_below(const struct path *path, const struct path *root, struct buffer *out)
{
	size_t start = out->length, crossings = 0;
	for (const struct path *at = path; !is_in_mount_below(at, root) && at->mount->point.dentry;
	     at = climb(at, 1))
		crossings++;
	do
		dentry_format(climb(path, crossings)->dentry, root->dentry, out);
	while (crossings-- > 0);
	if (out->length == start)
		buffer_add_text(out, "/");
}

void path_format(struct task *task, const struct path *path, struct buffer *out)
{
	if (!path->mount->root) {
		buffer_add_text(out, path->dentry->name.text);
		return;
	}
	struct path root = task && task->fs ? task->fs->root : mounts_root();
	format_below(path, &root, out);
	if (dentry_is_removed(path->dentry))
		buffer_add_text(out, " (deleted)");
}

int fs_context_format_cwd(const struct fs_context *context, struct buffer *out)
{
	if (dentry_is_removed(context->cwd.dentry))
		return -ENOENT;
	const struct path *at = &context->cwd;
	while (at->dentry && !is_in_mount_below(at, &context->root))
		at = climb(at, 1);
	if (!at->dentry)
		buffer_add_text(out, "(unreachable)");
	format_below(&context->cwd, &context->root, out);
	return out->failed ? -ENOMEM : 0;
}
