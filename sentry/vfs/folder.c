#include "sentry/vfs/folder.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "platform/platform.h"
#include "sentry/vfs/cache.h"
#include "sentry/vfs/watch.h"

struct listed_name {
	uint64_t number;
	size_t text_offset;
	uint8_t length, type;
};

struct listing {
	const struct dentry *folder;
	struct buffer names; // of struct listed_name
	struct buffer text;
};

struct open_folder {
	struct file file;
	struct listing listing;
	bool listed; // since the last rewind
};

static struct open_folder *folder_of(struct file *file)
{
	return container_of(file, struct open_folder, file);
}

static void append(struct listing *listing, struct name name, uint64_t number, mode_t mode)
{
	struct listed_name listed = {number, listing->text.length, name.length, IFTODT(mode)};
	buffer_add(&listing->names, &listed, sizeof listed);
	buffer_add(&listing->text, name.text, name.length);
}

void listing_add(struct listing *listing, struct name name, uint64_t number, mode_t mode)
{
	const struct dentry *known =
		dentry_has_residents(listing->folder) ? dentry_peek(listing->folder, name) : NULL;
	if (name.length <= NAME_MAX && !(known && known->resident))
		append(listing, name, number, mode);
}

static void append_entry(struct listing *listing, struct name name, const struct dentry *dentry)
{
	append(listing, name, dentry->inode->attributes.number, dentry->inode->attributes.mode);
}

static void drop_snapshot(struct open_folder *folder)
{
	buffer_free(&folder->listing.names);
	buffer_free(&folder->listing.text);
	folder->listing = (struct listing){0};
}

static int take_snapshot(struct open_folder *folder, struct task *task)
{
	struct dentry *dentry = folder->file.path.dentry;
	struct listing *listing = &folder->listing;
	drop_snapshot(folder);
	listing->folder = dentry;
	append_entry(listing, name_of("."), dentry);
	append_entry(listing, name_of(".."), dentry->parent ? dentry->parent : dentry);
	list_for_each(child, &dentry->children, struct dentry, sibling) {
		if (!child->resident)
			break;
		append_entry(listing, child->name, child);
	}
	int error = dentry->inode->ops->list ? dentry->inode->ops->list(task, dentry, listing) : 0;
	if (!error && (listing->names.failed || listing->text.failed))
		error = -ENOMEM;
	folder->listed = !error;
	return error;
}

static int offer_entries(struct open_folder *folder, bool (*take)(void *, const struct folder_entry *),
			 void *context)
{
	const struct listing *listing = &folder->listing;
	const struct listed_name *names = (const struct listed_name *)listing->names.data;
	off_t count = (off_t)(listing->names.length / sizeof *names);
	for (off_t *at = &folder->file.position; *at < count; ++*at) {
		const struct listed_name *listed = &names[*at];
		struct name name = {listing->text.data + listed->text_offset, listed->length};
		if (!take(context, &(struct folder_entry){name, listed->number, listed->type, *at + 1}))
			return 1;
	}
	return 0;
}

static long read_folder(struct file *file, struct io *io, off_t *position)
{
	return -EISDIR;
}

static off_t seek_folder(struct file *file, struct task *task, off_t offset, int whence)
{
	if (whence != SEEK_SET && whence != SEEK_CUR)
		return -EINVAL;
	struct open_folder *folder = folder_of(file);
	off_t position = file_seek_sized(file, task, offset, whence);
	platform_next_epoch(false);
	// A rewind shows the folder afresh; any other position keeps its meaning.
	if (position == 0)
		folder->listed = false;
	return position;
}

static int sync_folder(struct file *file, bool data_only)
{
	const struct inode_ops *ops = file_inode(file)->ops;
	return ops->sync_folder ? ops->sync_folder(file->path.dentry) : 0;
}

static int lock_folder_on_host(struct file *file, struct host_lock *lock)
{
	const struct inode_ops *ops = file_inode(file)->ops;
	if (lock->kind == HOST_LOCK_WHOLE && ops->lock_folder)
		return ops->lock_folder(file->path.dentry, lock->type);
	// A folder is never open for writing, so no range lock on it can conflict.
	if (lock->kind == HOST_LOCK_TEST)
		lock->type = F_UNLCK;
	return 0;
}

static void release_folder(struct file *file)
{
	drop_snapshot(folder_of(file));
	mem_free(folder_of(file));
}

static const struct file_ops folder_ops = {
	.read = read_folder,
	.seek = seek_folder,
	.sync = sync_folder,
	.lock_host = lock_folder_on_host,
	.release = release_folder,
	.positioned = true,
};

int folder_open(int flags, struct file **out)
{
	if (flags & O_DIRECT)
		return -EINVAL;
	struct open_folder *folder = mem_alloc(sizeof *folder);
	if (!folder)
		return -ENOMEM;
	file_init(&folder->file, &folder_ops, flags);
	*out = &folder->file;
	return 0;
}

int folder_read(struct file *file, struct task *task,
		bool (*take)(void *context, const struct folder_entry *entry), void *context)
{
	if (file->ops != &folder_ops)
		return -ENOTDIR;
	if (dentry_is_removed(file->path.dentry))
		return -ENOENT;
	struct open_folder *folder = folder_of(file);
	fiber_mutex_lock(&file->positioning);
	int result = folder->listed ? 0 : take_snapshot(folder, task);
	if (result == 0)
		result = offer_entries(folder, take, context);
	fiber_mutex_unlock(&file->positioning);
	watch_report_file(file->path.dentry, IN_ACCESS);
	return result;
}
