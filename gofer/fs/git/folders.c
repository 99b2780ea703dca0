#include "gofer/fs/git/folders.h"

#include <unistd.h>

#include "base/alloc.h"
#include "base/host.h"
#include "base/strings.h"
#include "gofer/fs/change.h"
#include "gofer/fs/git/settle.h"
#include "gofer/fs/layer/edit.h"
#include "policy/file_rules.h"

#define MAX_GIT_FOLDERS 65536

struct git_folder {
	struct hash_node by_inode;
	uint64_t device, inode;
	struct fs_time born; // tells it from a later folder with its number
};

static bool is_remembered(const struct fs_gofer *gofer, const struct fs_attributes *folder)
{
	hash_for_each_match(known, &gofer->git_folders, hash_u64(folder->inode), struct git_folder,
			    by_inode) {
		if (known->device == folder->device && known->inode == folder->inode &&
		    memcmp(&known->born, &folder->born, sizeof known->born) == 0)
			return true;
	}
	return false;
}

static int remember(struct fs_gofer *gofer, const struct fs_attributes *folder, struct git_folder **out)
{
	if (gofer->git_folders.count == MAX_GIT_FOLDERS)
		return -ENOSPC;
	*out = mem_alloc(sizeof **out);
	if (!*out)
		return -ENOMEM;
	**out = (struct git_folder){.device = folder->device, .inode = folder->inode, .born = folder->born};
	hash_insert(&gofer->git_folders, &(*out)->by_inode, hash_u64(folder->inode));
	return 0;
}

void git_folders_forget(struct fs_gofer *gofer)
{
	hash_for_each_safe(known, &gofer->git_folders, struct git_folder, by_inode)
		mem_free(known);
	hash_free(&gofer->git_folders);
}

static bool means_absence(int error)
{
	return error == -ENOENT || error == -ENOTDIR || error == -ELOOP;
}

// Gives bits of enum git_marker, or a negative errno.
static int markers_in(const struct found *folder)
{
	int markers = 0;
	for (int i = 0; i < GIT_MARKER_COUNT; i++) {
		struct fs_attributes marker;
		int error = tree_stat(folder->fd, git_marker_names[i], &marker);
		if (error && !means_absence(error))
			return error;
		markers |= error ? 0 : 1 << i;
	}
	return markers;
}

int git_folders_has_markers(const struct fs_gofer *gofer, const char *path, size_t length)
{
	SCOPED_MEM char *folder_path = mem_strndup(path, max_size(length, 1));
	if (!folder_path)
		return -ENOMEM;
	struct file_name name = name_of_host_path(gofer, folder_path);
	SCOPED_FOUND struct found folder = NOT_FOUND;
	int error = name.root ? tree_find_name(name, 0, &folder) : -ENOENT;
	if (error)
		return means_absence(error) ? 0 : error;
	if (is_remembered(gofer, &folder.attributes))
		return 1;
	int markers = markers_in(&folder);
	return markers < 0 ? markers : git_markers_suffice((unsigned)markers);
}

static bool may_have_markers(void *gofer, const char *path, size_t length)
{
	return git_folders_has_markers(gofer, path, length) != 0;
}

struct git_name git_folders_name(struct fs_gofer *gofer, const char *path, mode_t type)
{
	struct git_name name = git_name_of(path, type, may_have_markers, gofer);
	if (name.role && file_rules_unprotect(gofer->policy, path, S_ISDIR(type)))
		name.role = GIT_PLAIN;
	return name;
}

// Moves a file from the host into the layer, out of reach of any descriptor or link that the workload has.
static int withdraw(const struct change *change)
{
	SCOPED_FOUND struct found file = NOT_FOUND;
	SCOPED_PLACE struct place place = {0};
	int error = layer_find(change->name, 0, &file);
	if (!error)
		error = edit_copy_up(change->name, COPY_CONTENT, &file);
	if (!error || error == -ENOENT)
		error = tree_find_place(change->name, &place);
	if (!error)
		error = (int)host_result(unlinkat(place.folder, place.leaf, 0));
	if (!error)
		error = edit_restamp(change->name);
	return error ? error : change_finish(change, "write");
}

// What the workload could not have written is left alone, and so is what belongs to another git folder than
// the one whose host path has this length.
static int check_file(struct file_name name, mode_t type, size_t folder_length)
{
	struct fs_gofer *gofer = name.root->gofer;
	SCOPED_CHANGE struct change change = {name, name_on_host(name), .is_stored = true,
					      .is_protected = true};
	if (!change.host_path)
		return -ENOMEM;
	struct git_name git_name = git_folders_name(gofer, change.host_path, type);
	if (!git_name.role || git_name.folder_length != folder_length)
		return 0;
	change.git_role = git_name.role;
	change.is_checked = change.git_role != GIT_HOOK;
	bool was_writable = file_policy_may_write(gofer->policy, name.root->grant, change.host_path) &&
			    !file_rule_denying(gofer->policy, change.host_path, false).text &&
			    !rules_protect(gofer, change.host_path, type);
	return was_writable ? withdraw(&change) : 0;
}

// What counts is what the host has, which a held change may hide from the workload. Adds the folders in it to
// `waiting`.
static int check_files_in(struct file_name folder, bool is_top, size_t folder_length, struct strings *waiting)
{
	SCOPED_BUFFER struct buffer names = {0};
	int error = layer_list_host_names(folder, &names);
	if (means_absence(error))
		return 0;
	for (struct cursor rest = cursor_over(names.data, names.length); rest.left && !error;) {
		mode_t type = cursor_u32(&rest);
		const char *leaf = cursor_string(&rest);
		SCOPED_MEM char *path = name_join(folder.path, leaf);
		if (!path)
			return -ENOMEM;
		if (!S_ISDIR(type))
			error = check_file((struct file_name){folder.root, path}, type, folder_length);
		else if (!is_top || git_may_enter(leaf))
			error = strings_adopt(waiting, TAKE(path));
	}
	return error;
}

static int adopt(struct file_name folder)
{
	SCOPED_MEM char *host_path = name_on_host(folder);
	SCOPED_STRINGS struct strings waiting = {0};
	int error = host_path ? check_files_in(folder, true, strlen(host_path), &waiting) : -ENOMEM;
	for (size_t i = 0; i < waiting.count && !error; i++)
		error = check_files_in((struct file_name){folder.root, waiting.items[i]}, false,
				       strlen(host_path), &waiting);
	return error ? error : git_settle_pointers(folder.root->gofer);
}

int git_folders_note_marker(struct file_name marker)
{
	struct fs_gofer *gofer = marker.root->gofer;
	SCOPED_MEM char *path = name_parent(marker.path), *host_path = name_on_host(marker);
	if (!path || !host_path)
		return -ENOMEM;
	if (!*marker.path ||
	    git_path_ends_with(host_path, (size_t)(strrchr(host_path, '/') - host_path), ".git"))
		return 0;
	struct file_name name = {marker.root, path};
	SCOPED_FOUND struct found folder = NOT_FOUND;
	int error = tree_find_name(name, 0, &folder);
	if (error || is_remembered(gofer, &folder.attributes))
		return error;
	int markers = markers_in(&folder);
	if (markers < 0)
		return markers;
	if (!git_markers_suffice((unsigned)markers | git_marker_of(host_path)))
		return 0;
	struct git_folder *known = NULL;
	error = remember(gofer, &folder.attributes, &known);
	if (error || git_markers_suffice((unsigned)markers))
		return error;
	error = adopt(name);
	if (error) {
		hash_remove(&gofer->git_folders, &known->by_inode);
		mem_free(known);
	}
	return error;
}
