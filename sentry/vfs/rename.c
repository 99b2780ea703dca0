// rename, between two names of one mount, or onto a single mounted file.
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "sentry/vfs/cache.h"
#include "sentry/vfs/file.h"
#include "sentry/vfs/mount.h"
#include "sentry/vfs/names.h"
#include "sentry/vfs/permission.h"
#include "sentry/vfs/walk.h"
#include "sentry/vfs/watch.h"

struct move {
	struct walk *from, *to;
	struct dentry *source, *target; // `target` may be NULL
	unsigned flags;
};

static bool is_exchange(const struct move *move)
{
	return move->flags & RENAME_EXCHANGE;
}

static int check_shape(const struct move *move)
{
	const struct dentry *source = move->source, *target = move->target;
	if (target && (move->flags & RENAME_NOREPLACE))
		return -EEXIST;
	if (!target && (is_exchange(move) || dentry_is_removed(move->to->at.dentry)))
		return -ENOENT;
	const struct dentry *named_by_to = is_exchange(move) ? target : source;
	if ((walk_has_trailing_slash(move->from) && !inode_is_folder(source->inode)) ||
	    (walk_has_trailing_slash(move->to) && !inode_is_folder(named_by_to->inode)))
		return -ENOTDIR;
	if (move->from->at.dentry == move->to->at.dentry)
		return 0;
	if (dentry_is_within(move->to->at.dentry, source))
		return -EINVAL;
	if (target && dentry_is_within(move->from->at.dentry, target))
		return is_exchange(move) ? -EINVAL : -ENOTEMPTY;
	return 0;
}

// A folder that changes its parent has its ".." rewritten.
static int permit_new_parent(const struct move *move, const struct dentry *dentry)
{
	if (!inode_is_folder(dentry->inode) || move->from->at.dentry == move->to->at.dentry)
		return 0;
	return inode_permit(move->from->task, dentry->inode, W_OK);
}

static int permit_move(const struct move *move)
{
	struct task *task = move->from->task;
	const struct dentry *source = move->source, *target = move->target;
	int error = permit_removal(task, source);
	if (!error)
		error = target ? permit_removal(task, target) : permit_new_name(task, move->to->at.dentry);
	if (error)
		return error;
	bool replaces = target && !is_exchange(move);
	if (replaces && inode_is_folder(source->inode) != inode_is_folder(target->inode))
		return inode_is_folder(source->inode) ? -ENOTDIR : -EISDIR;
	error = permit_new_parent(move, source);
	if (!error && is_exchange(move))
		error = permit_new_parent(move, target);
	if (error)
		return error;
	if (source->covered_by || (target && target->covered_by))
		return -EBUSY;
	return replaces && dentry_has_residents(target) ? -ENOTEMPTY : 0;
}

// Holds off lookups that would see the move half done. Gives what end_change wants.
static nanos begin_change(struct dentry *dentry)
{
	nanos known_at = dentry ? dentry->known_at : 0;
	if (dentry)
		dentry->known_at = NEVER;
	return known_at;
}

static void end_change(struct dentry *dentry, nanos known_at, bool succeeded)
{
	if (dentry && known_at != NEVER)
		dentry->known_at = succeeded ? clock_now() : INT64_MIN;
}

static int ask_filesystem(const struct move *move)
{
	const struct inode_ops *ops = move->source->parent->inode->ops;
	struct dentry *target = move->target && !move->target->resident ? move->target : NULL;
	struct renaming renaming = {move->source, move->to->at.dentry, move->to->name, target, move->flags};
	if (!ops->rename)
		return -EPERM;
	nanos source_known_at = begin_change(move->source), target_known_at = begin_change(target);
	int error = ops->rename(&renaming);
	end_change(move->source, source_known_at, !error);
	end_change(target, target_known_at, !error);
	return error;
}

static void account_resident(struct dentry *dentry, struct dentry *new_folder)
{
	name_count_resident(dentry->parent, dentry->inode, -1);
	name_count_resident(new_folder, dentry->inode, 1);
	dentry->inode->attributes.changed = inode_now();
}

// What lives in the Sentry cannot trade places with what lives outside, nor take its folder's content along.
static bool crosses_storage(const struct move *move)
{
	if (dentry_holds_only_residents(move->from->at.dentry) !=
	    dentry_holds_only_residents(move->to->at.dentry))
		return true;
	return is_exchange(move) && move->source->resident != move->target->resident;
}

// Everything but the cache.
static int change_storage(const struct move *move)
{
	struct dentry *source = move->source, *target = move->target;
	if (crosses_storage(move))
		return -EXDEV;
	int error = source->resident ? 0 : ask_filesystem(move);
	if (!error && target && !is_exchange(move) && (source->resident || target->resident))
		error = name_unlink(target);
	if (error || !source->resident)
		return error;
	account_resident(source, move->to->at.dentry);
	if (is_exchange(move))
		account_resident(target, move->from->at.dentry);
	return 0;
}

static void report_move(const struct walk *from, const struct walk *to, struct inode *inode,
			struct inode *replaced)
{
	uint32_t cookie = watch_new_cookie();
	watch_report_name(from->at.dentry, from->name, inode, IN_MOVED_FROM, cookie);
	watch_report_name(to->at.dentry, to->name, inode, IN_MOVED_TO, cookie);
	watch_report(inode, &(struct watch_event){.mask = IN_MOVE_SELF});
	if (replaced)
		watch_report_unlink(replaced);
}

static int carry_out(const struct move *move)
{
	struct walk *from = move->from, *to = move->to;
	struct dentry *source = move->source, *target = move->target;
	SCOPED_MEM char *new_name = mem_strndup(to->name.text, to->name.length);
	SCOPED_MEM char *old_name = is_exchange(move) ? mem_strdup(source->name.text) : NULL;
	if (!new_name || (is_exchange(move) && !old_name))
		return -ENOMEM;
	int error = change_storage(move);
	if (error)
		return error;

	if (is_exchange(move)) {
		dentry_exchange(source, TAKE(new_name), target, TAKE(old_name));
		report_move(from, to, source->inode, NULL);
		report_move(to, from, target->inode, NULL);
		return 0;
	}
	dentry_move(source, to->at.dentry, TAKE(new_name));
	if (!source->resident)
		name_record_miss(from->at.dentry, from->name);
	report_move(from, to, source->inode, target ? target->inode : NULL);
	return 0;
}

static int rename_locked(struct walk *from, struct walk *to, unsigned flags)
{
	SCOPED_DENTRY struct dentry *source = NULL;
	SCOPED_DENTRY struct dentry *target = NULL;
	int error = walk_find_needed(from, &source);
	if (error)
		return error;
	error = flags & RENAME_EXCHANGE ? walk_find_needed(to, &target) : walk_find(to, &target);
	if (error && error != -ENOENT)
		return error;
	struct move move = {from, to, source, target, flags};
	error = check_shape(&move);
	if (error || (target && target->inode == source->inode))
		return error;
	error = permit_move(&move);
	return error ? error : carry_out(&move);
}

// Only the holder of the file system's mutex ever waits for a second folder, so the order does not matter.
static int rename_within_mount(struct walk *from, struct walk *to, unsigned flags)
{
	struct inode *first = path_inode(&from->at), *second = path_inode(&to->at);
	struct fiber_mutex *renaming = &from->at.mount->root->inode->filesystem->renaming;
	if (first != second) {
		fiber_mutex_lock(renaming);
		fiber_mutex_lock(&second->changing);
	}
	fiber_mutex_lock(&first->changing);
	int error = rename_locked(from, to, flags);
	fiber_mutex_unlock(&first->changing);
	if (first != second) {
		fiber_mutex_unlock(&second->changing);
		fiber_mutex_unlock(renaming);
	}
	return error;
}

static int copy_content(struct task *task, const struct path *source, const struct path *target)
{
	SCOPED_FILE struct file *from = NULL;
	SCOPED_FILE struct file *to = NULL;
	int error = path_open_found(NULL, source, O_RDONLY, &from);
	if (!error)
		error = path_open_found(task, target, O_WRONLY, &to);
	if (error)
		return error;
	long copied;
	do
		copied = file_copy(task, from, NULL, to, NULL, IO_MAX_TRANSFER);
	while (copied > 0);
	return copied < 0 ? (int)copied : file_truncate(to, task, to->position);
}

// Programs save a file by renaming a new one onto it. A mounted file cannot be replaced, so it takes the
// content instead. The source goes only once that is complete.
static int replace_mounted_file(struct walk *from, const struct path *target, struct location source_location)
{
	SCOPED_DENTRY struct dentry *source = NULL;
	int error = walk_find_needed(from, &source);
	if (!error)
		error = permit_change(&from->at, &from->name);
	if (!error)
		error = permit_removal(from->task, source);
	if (error)
		return error;
	if (inode_is_folder(source->inode) || walk_has_trailing_slash(from))
		return -ENOTDIR;
	if (!inode_is_regular(source->inode) || source->covered_by)
		return -EBUSY;
	// One host file may be granted under two names.
	const struct attributes *old = &path_inode(target)->attributes, *new = &source->inode->attributes;
	if (old->device == new->device && old->number == new->number)
		return 0;
	error = copy_content(from->task, &(struct path){from->at.mount, source}, target);
	return error ? error : path_unlink(source_location);
}

static bool find_mounted_file(const struct walk *walk, struct path *out)
{
	*out = (struct path){walk->at.mount, dentry_peek(walk->at.dentry, walk->name)};
	if (!out->dentry || !out->dentry->covered_by || walk_has_trailing_slash(walk))
		return false;
	mount_enter(out);
	return inode_is_regular(path_inode(out));
}

int path_rename(struct location from_location, struct location to_location, unsigned flags)
{
	SCOPED_WALK struct walk from = walk_for(from_location);
	SCOPED_WALK struct walk to = walk_for(to_location);
	from.purpose = PURPOSE_MOVE;
	to.purpose = flags & RENAME_EXCHANGE ? PURPOSE_MOVE : PURPOSE_REPLACE;
	int error = walk_to_parent(&from);
	if (!error)
		error = walk_to_parent(&to);
	if (error)
		return error;

	struct path mounted;
	if (!flags && walk_name_is_plain(&from) && find_mounted_file(&to, &mounted))
		return replace_mounted_file(&from, &mounted, from_location);
	if (from.at.mount != to.at.mount)
		return -EXDEV;
	if (!walk_name_is_plain(&from))
		return -EBUSY;
	if (!walk_name_is_plain(&to))
		return flags & RENAME_NOREPLACE ? -EEXIST : -EBUSY;
	error = permit_change(&from.at, &from.name);
	return error ? error : rename_within_mount(&from, &to, flags);
}
