#include "sentry/vfs/fs_context.h"

#include <errno.h>
#include <unistd.h>

#include "base/alloc.h"
#include "platform/platform.h"
#include "sentry/task/credentials.h"
#include "sentry/vfs/mount.h"

struct fs_context *fs_context_copy(const struct fs_context *context)
{
	struct fs_context *copy = mem_alloc(sizeof *copy);
	if (copy)
		*copy = (struct fs_context){REF_ONE, path_get(&context->root), path_get(&context->cwd),
					    context->umask};
	return copy;
}

struct fs_context *fs_context_new(mode_t umask)
{
	struct fs_context model = {.root = mounts_root(), .cwd = mounts_root(), .umask = umask};
	return fs_context_copy(&model);
}

struct fs_context *fs_context_get(struct fs_context *context)
{
	ref_get(&context->ref);
	return context;
}

void fs_context_put(struct fs_context *context)
{
	if (!context || !ref_put(&context->ref))
		return;
	path_put(&context->root);
	path_put(&context->cwd);
	mem_free(context);
}

static int permit_entry(struct task *task, const struct path *path)
{
	return inode_is_folder(path_inode(path)) ? inode_permit(task, path_inode(path), X_OK) : -ENOTDIR;
}

static void replace(struct path *place, const struct path *path)
{
	struct path old = *place;
	*place = path_get(path);
	platform_next_epoch(false);
	path_put(&old);
}

int fs_context_set_cwd(struct fs_context *context, struct task *task, const struct path *path)
{
	int error = permit_entry(task, path);
	if (!error)
		replace(&context->cwd, path);
	return error;
}

int fs_context_set_root(struct fs_context *context, struct task *task, const struct path *path)
{
	int error = permit_entry(task, path);
	if (error)
		return error;
	if (task && !task_capable(task, CAP_SYS_CHROOT))
		return -EPERM;
	replace(&context->root, path);
	return 0;
}
