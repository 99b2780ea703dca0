#include "sentry/vfs/walk.h"

#include <errno.h>
#include <linux/openat2.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "sentry/account/witness.h"
#include "sentry/task/task.h"
#include "sentry/vfs/cache.h"
#include "sentry/vfs/fd_table.h"
#include "sentry/vfs/fs_context.h"
#include "sentry/vfs/mount.h"
#include "sentry/vfs/permission.h"

#define MAX_LINKS_FOLLOWED 40
#define RESOLVE_CONFINED (RESOLVE_BENEATH | RESOLVE_IN_ROOT)

struct walk walk_for(struct location location)
{
	return (struct walk){
		.task = location.task,
		.credentials = location.task ? location.task->credentials : NULL,
		.folder_fd = location.folder_fd,
		.open_flags = O_PATH,
		.rest = location.text,
	};
}

void walk_release(struct walk *walk)
{
	path_put(&walk->at);
	path_put(&walk->root);
	mem_free(walk->spliced);
}

static int move_to(struct walk *walk, const struct path *path)
{
	if ((walk->resolve & RESOLVE_NO_XDEV) && path->mount != walk->at.mount)
		return -EXDEV;
	struct path left = walk->at;
	walk->at = path_get(path);
	path_put(&left);
	return 0;
}

static int move_to_root(struct walk *walk)
{
	return walk->resolve & RESOLVE_BENEATH ? -EXDEV : move_to(walk, &walk->root);
}

static int start(struct walk *walk)
{
	const struct fs_context *context = walk->task ? walk->task->fs : NULL;
	struct path root = context ? context->root : mounts_root();
	const struct path *base = context ? &context->cwd : &root;
	bool absolute = walk->rest[0] == '/';
	if (walk->folder_fd != AT_FDCWD && (!absolute || (walk->resolve & RESOLVE_IN_ROOT))) {
		const struct file *file = fd_table_peek(walk->task->files, walk->folder_fd);
		if (!file)
			return -EBADF;
		base = &file->path;
	}
	walk->now = clock_now();
	walk->root = path_get(walk->resolve & RESOLVE_CONFINED ? base : &root);
	walk->at = path_get(absolute ? &walk->root : base);
	return absolute && (walk->resolve & RESOLVE_BENEATH) ? -EXDEV : 0;
}

// `dentry` is NULL for a name that is not in the folder's cache even now.
static void note_name(const struct walk *walk, const struct dentry *dentry)
{
	const struct dentry *folder = walk->at.dentry;
	nanos until = dentry_holds_only_residents(folder) ? NEVER : 0;
	if (dentry)
		until = nanos_add(dentry->known_at, folder->inode->filesystem->name_lifetime);
	if (walk->task)
		answers_note_name(walk->task, until, folder->inode->filesystem->is_settled);
}

static int ask_filesystem(const struct walk *walk, struct dentry **out)
{
	struct dentry *folder = walk->at.dentry;
	if (dentry_holds_only_residents(folder) || dentry_is_removed(folder))
		return -ENOENT;
	if (walk->resolve & RESOLVE_CACHED)
		return -EAGAIN;
	struct lookup lookup = {walk->task, folder, walk->name, walk->rest, walk->open_flags};
	return folder->inode->ops->lookup(&lookup, out);
}

int walk_find(struct walk *walk, struct dentry **out)
{
	if (walk->name.length > NAME_MAX)
		return -ENAMETOOLONG;
	struct dentry *dentry = dentry_peek(walk->at.dentry, walk->name);
	if (dentry && dentry_is_fresh(dentry, walk->now)) {
		dentry_get(dentry);
	} else {
		int error = ask_filesystem(walk, &dentry);
		if (error) {
			note_name(walk, NULL);
			return error;
		}
	}
	note_name(walk, dentry);
	if (!dentry->inode) {
		dentry_put(dentry);
		return -ENOENT;
	}
	*out = dentry;
	return 0;
}

static int step_up(struct walk *walk)
{
	struct path above = walk->at;
	while (!path_equals(&above, &walk->root) && !above.dentry->parent && above.mount->point.dentry)
		above = above.mount->point;
	if (path_equals(&above, &walk->root) || !above.dentry->parent)
		return walk->resolve & RESOLVE_BENEATH ? -EXDEV : 0;
	above.dentry = above.dentry->parent;
	mount_enter(&above);
	return move_to(walk, &above);
}

static int follow_magic_link(struct walk *walk, struct dentry *link)
{
	if (walk->resolve & RESOLVE_NO_MAGICLINKS)
		return -ELOOP;
	if (walk->resolve & RESOLVE_CONFINED)
		return -EXDEV;
	SCOPED_PATH struct path target = {0};
	if (walk->task)
		answers_note_name(walk->task, 0, false);
	int error = link->inode->ops->jump(walk->task, link, &target);
	return error ? error : move_to(walk, &target);
}

static int follow_link(struct walk *walk, struct dentry *link)
{
	if (++walk->links_followed > MAX_LINKS_FOLLOWED || (walk->resolve & RESOLVE_NO_SYMLINKS))
		return -ELOOP;
	if (link->inode->ops->jump)
		return follow_magic_link(walk, link);

	SCOPED_BUFFER struct buffer text = {0};
	int error = link->inode->ops->read_link(walk->task, link, &text);
	if (error)
		return error;
	if (text.length == 0 && !text.failed)
		return -ENOENT;
	buffer_add_text(&text, walk->rest);
	if (text.failed)
		return -ENOMEM;
	mem_free(walk->spliced);
	walk->rest = walk->spliced = TAKE(text.data);
	walk->name = name_of("");
	error = walk->rest[0] == '/' ? move_to_root(walk) : 0;
	return error ? error : WALK_ON;
}

bool walk_name_is_plain(const struct walk *walk)
{
	struct name name = walk->name;
	return name.length > 2 ||
	       (name.length > 0 && (name.text[0] != '.' || name.text[name.length - 1] != '.'));
}

static void note_miss(const struct walk *walk)
{
	bool may_hide_host =
		dentry_holds_only_residents(walk->at.dentry) || (walk->at.mount->flags & MOUNT_HOME);
	if (!walk->task || !may_hide_host)
		return;
	witness_miss(&walk->at, walk->name, walk->rest, walk->purpose);
	// Each is counted.
	if (report_is_wanted(REPORT_MISS))
		answers_note_name(walk->task, 0, false);
}

int walk_find_needed(struct walk *walk, struct dentry **out)
{
	int error = walk_find(walk, out);
	if (error == -ENOENT)
		note_miss(walk);
	return error;
}

static int step(struct walk *walk, bool follow)
{
	if (!walk_name_is_plain(walk))
		return name_is(walk->name, "..") ? step_up(walk) : 0;
	SCOPED_DENTRY struct dentry *child = NULL;
	bool is_about_to_be_made = !walk->rest[0] && (walk->open_flags & O_CREAT);
	int error = is_about_to_be_made ? walk_find(walk, &child) : walk_find_needed(walk, &child);
	if (error)
		return error;
	struct path next = {walk->at.mount, child};
	mount_enter(&next);
	// No lookup has vouched for a granted file, which the host may have removed.
	if (walk->task && next.dentry != child && !inode_is_folder(path_inode(&next)))
		answers_note_name(walk->task, 0, false);
	if (follow && inode_is_symlink(path_inode(&next)))
		return follow_link(walk, next.dentry);
	return move_to(walk, &next);
}

static const char *skip_slashes(const char *text)
{
	while (*text == '/')
		text++;
	return text;
}

int walk_to_parent(struct walk *walk)
{
	int result = 0;
	if (!walk->at.dentry)
		result = walk->rest[0] ? start(walk) : -ENOENT;
	while (result >= 0) {
		const char *text = skip_slashes(walk->rest);
		walk->rest = strchrnul(text, '/');
		walk->name = (struct name){text, walk->rest - text};

		ASSERT(walk->at.dentry);
		const struct inode *folder = path_inode(&walk->at);
		if (!inode_is_folder(folder))
			return -ENOTDIR;
		result = walk->name.length ? inode_permit_as(walk->credentials, folder, X_OK) : 0;
		if (result || !*skip_slashes(walk->rest))
			break;
		result = step(walk, true);
	}
	return result;
}

int walk_last_step(struct walk *walk, bool follow)
{
	int result = step(walk, follow || walk_has_trailing_slash(walk));
	if (result == 0 && walk_has_trailing_slash(walk) && !inode_is_folder(path_inode(&walk->at)))
		return -ENOTDIR;
	return result;
}

int walk_to_end(struct walk *walk, int flags)
{
	if ((flags & AT_EMPTY_PATH) && !walk->rest[0])
		return start(walk);
	int result;
	do {
		result = walk_to_parent(walk);
		if (result == 0)
			result = walk_last_step(walk, !(flags & AT_SYMLINK_NOFOLLOW));
	} while (result == WALK_ON);
	return result;
}

int path_lookup(struct location location, int flags, struct path *out)
{
	return path_lookup_for(PURPOSE_READ, location, flags, out);
}

int path_lookup_for(enum purpose purpose, struct location location, int flags, struct path *out)
{
	SCOPED_WALK struct walk walk = walk_for(location);
	walk.purpose = purpose;
	int error = walk_to_end(&walk, flags);
	if (!error)
		*out = path_get(&walk.at);
	return error;
}
