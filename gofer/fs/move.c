#include "gofer/fs/move.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/host.h"
#include "gofer/fs/change.h"
#include "gofer/fs/git/settle.h"
#include "gofer/fs/layer/edit.h"
#include "gofer/fs/move_scan.h"

// Of folders within each other that are moved piece by piece.
#define MAX_DEPTH 64

static int move_at_depth(struct file_name from, struct file_name to, unsigned flags, unsigned depth);

// Puts the file, or a copy of it, in the place of whatever file has that name.
static int put_file(const struct found *file, bool may_share, const struct change *to)
{
	struct fs_gofer *gofer = to->name.root->gofer;
	if (!to->is_stored) {
		int error = change_remove(to, false);
		return error && error != -ENOENT ? error : copy_file(gofer, file, true, &to->place);
	}
	struct stored *object = may_share ? store_get(&gofer->store, file->attributes.object) : NULL;
	int error = object ? 0 : store_copy(gofer, file, true, &object);
	return error ? error : edit_bind(to->name, object);
}

static int move_file(const struct change *from, const struct change *to)
{
	SCOPED_FOUND struct found file = NOT_FOUND;
	int error = change_find_file(from, 0, &file);
	bool has_landed = false;
	if (!error && to->is_checked && to->git_role == GIT_INDEX)
		error = git_land_index(&file, to->name, &has_landed);
	if (!error && !has_landed)
		error = put_file(&file, true, to);
	if (!error)
		error = change_remove(from, false);
	if (!error)
		error = change_finish(from, "rename");
	if (!error && has_landed)
		change_report(&(struct change){.name = to->name, .host_path = to->host_path}, "rename");
	return error || has_landed ? error : change_finish(to, "rename");
}

// The held name goes first, so that the host loses nothing if this is cut short.
static int exchange_files(const struct change *held, const struct change *other)
{
	SCOPED_FOUND struct found held_file = NOT_FOUND, other_file = NOT_FOUND;
	int error = change_find_file(held, 0, &held_file);
	if (!error)
		error = change_find_file(other, 0, &other_file);
	if (!error)
		error = put_file(&other_file, false, held);
	if (!error)
		error = put_file(&held_file, false, other);
	if (!error)
		error = change_finish(held, "rename");
	return error ? error : change_finish(other, "rename");
}

// These three judge the name anew, since each step changes what is held.
static int remove_folder(struct file_name name)
{
	SCOPED_CHANGE struct change change = {0};
	int error = rules_judge(name, CHANGE_NAME, S_IFDIR, &change);
	if (!error)
		error = change_remove(&change, true);
	return error ? error : change_finish(&change, "rename");
}

static int make_folder(struct file_name name, mode_t mode)
{
	SCOPED_CHANGE struct change change = {0};
	int error = rules_judge(name, CHANGE_MAKE, S_IFDIR, &change);
	if (!error)
		error = change_make(&change, &(struct blueprint){.mode = mode});
	return error ? error : change_finish(&change, "rename");
}

static int set_mode(struct file_name name, mode_t mode)
{
	SCOPED_CHANGE struct change change = {0};
	SCOPED_FOUND struct found folder = NOT_FOUND;
	int error = change_find_object(name.root->gofer, &(struct object){.name = name}, &change, &folder);
	if (!error && !change.is_stored)
		error = rules_check_mode(&change, mode);
	return error ? error : tree_set_mode(folder.fd, tree_mode(mode));
}

// NOLINTBEGIN(misc-no-recursion): MAX_DEPTH bounds it.
static int move_content(struct file_name from, struct file_name to, unsigned depth)
{
	SCOPED_BUFFER struct buffer names = {0};
	int result = layer_list_names(from, &names);
	for (struct cursor rest = cursor_over(names.data, names.length); rest.left && result >= 0;) {
		cursor_u32(&rest);
		const char *leaf = cursor_string(&rest);
		SCOPED_MEM char *old_path = name_join(from.path, leaf), *new_path = name_join(to.path, leaf);
		result = old_path && new_path
				 ? move_at_depth((struct file_name){from.root, old_path},
						 (struct file_name){to.root, new_path}, 0, depth + 1)
				 : -ENOMEM;
	}
	return result < 0 ? result : 0;
}

static int move_folder(struct file_name from, struct file_name to, mode_t mode, bool replaces, unsigned depth)
{
	if (depth == MAX_DEPTH)
		return -EXDEV;
	int error = replaces ? remove_folder(to) : 0;
	if (!error)
		error = make_folder(to, mode | S_IRWXU);
	if (!error)
		error = move_content(from, to, depth);
	if (!error && (mode & S_IRWXU) != S_IRWXU)
		error = set_mode(to, mode);
	return error ? error : remove_folder(from);
}

static int move_in_pieces(const struct change *from, const struct change *to, unsigned flags, unsigned depth)
{
	struct fs_attributes source, target;
	int error = edit_check_move(from->name, to->name, flags, &source, &target);
	if (error)
		return error < 0 ? error : 0;
	if ((flags & RENAME_EXCHANGE) && (S_ISDIR(source.mode) || S_ISDIR(target.mode)))
		error = -EXDEV;
	else if (flags & RENAME_EXCHANGE)
		error = from->is_stored ? exchange_files(from, to) : exchange_files(to, from);
	else if (S_ISDIR(source.mode))
		error = move_folder(from->name, to->name, source.mode, target.mode, depth);
	else
		error = move_file(from, to);
	return error ? error : MOVED_BY_COPY;
}

static int move_on_host(const struct change *from, const struct change *to, unsigned flags)
{
	struct fs_gofer *gofer = from->name.root->gofer;
	int error = guards_copy_pins(&gofer->guards, from->host_path, to->host_path);
	if (!error && (flags & RENAME_EXCHANGE))
		error = guards_copy_pins(&gofer->guards, to->host_path, from->host_path);
	if (error)
		return error;
	if (renameat2(from->place.folder, from->place.leaf, to->place.folder, to->place.leaf, flags) != 0)
		return host_error();
	change_report(from, "rename");
	change_report(to, "rename");
	return 0;
}

// What has the name `from` would get the name `to`. Gives 1 if that cannot be left to the host.
static int judge_direction(struct file_name from, struct file_name to, struct change *from_out,
			   struct change *to_out)
{
	struct fs_attributes file = {0};
	int absence = layer_stat(from, &file);
	mode_t type = file.mode & S_IFMT;
	int error = rules_judge(from, CHANGE_NAME, type, from_out);
	if (error >= 0)
		error = rules_judge(to, CHANGE_NAME, type, to_out);
	if (error >= 0 && S_ISLNK(type))
		error = rules_judge_symlink_like(to_out, from);
	if (error < 0 || absence < 0)
		return error < 0 ? error : absence;
	int concern = S_ISDIR(type) ? move_scan(from_out, to_out) : 0;
	return concern ? concern : from_out->is_stored || to_out->is_stored;
}

// Each end of an exchange takes the stricter of its two verdicts.
static void take_stricter(struct change *change, struct change *other)
{
	if (other->is_stored && (!change->is_stored || !other->is_checked)) {
		struct change replaced = *change;
		*change = *other;
		*other = replaced;
	}
}

static int move_at_depth(struct file_name from, struct file_name to, unsigned flags, unsigned depth)
{
	SCOPED_CHANGE struct change source = {0}, target = {0}, source_back = {0}, target_back = {0};
	int concern = judge_direction(from, to, &source, &target);
	if (concern >= 0 && (flags & RENAME_EXCHANGE)) {
		int concern_back = judge_direction(to, from, &target_back, &source_back);
		concern = concern_back ? concern_back : concern;
		take_stricter(&source, &source_back);
		take_stricter(&target, &target_back);
	}
	if (concern < 0)
		return concern;
	if (root_is_staged(from.root))
		return edit_move(from, to, flags);
	return concern ? move_in_pieces(&source, &target, flags, depth)
		       : move_on_host(&source, &target, flags);
}
// NOLINTEND(misc-no-recursion)

int move_name(struct file_name from, struct file_name to, unsigned flags)
{
	return move_at_depth(from, to, flags, 0);
}
