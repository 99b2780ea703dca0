#include "gofer/fs/guarded.h"

#include <errno.h>
#include <fcntl.h>

#include "base/alloc.h"
#include "base/host.h"
#include "gofer/fs/guard/survey.h"
#include "gofer/fs/rules.h"
#include "policy/path.h"

int guarded_open(const struct guards *guards, const char *path, int flags)
{
	struct file_name name = name_of_host_path(container_of(guards, struct fs_gofer, guards), path);
	if (name.root)
		return tree_open(name.root->folder, *name.path ? name.path : name.root->leaf, flags, 0);
	SCOPED_MEM char *parent = name_parent(path);
	if (flags != O_PATH || !parent)
		return parent ? -EACCES : -ENOMEM;
	SCOPED_FD int folder = tree_open_absolute(parent);
	int fd = folder < 0 ? folder : tree_open(folder, strrchr(path, '/') + 1, O_PATH, 0);
	struct fs_attributes file;
	if (fd < 0 || (tree_stat(fd, "", &file) == 0 && S_ISLNK(file.mode)))
		return fd;
	host_close(&fd);
	return -EACCES;
}

void guarded_forget(struct fs_gofer *gofer)
{
	surveyed_forget(&gofer->surveyed);
	guards_free(&gofer->guards);
}

int guarded_note_symlink(struct file_name name, const char *target)
{
	if (name.root->grant->access != GRANT_WRITE)
		return 0;
	SCOPED_MEM char *path = name_on_host(name);
	return path ? survey_symlink(&name.root->gofer->guards, path, target) : -ENOMEM;
}

// The index is asked for what the first survey did not reach.
static int survey_one(struct fs_gofer *gofer, const char *folder)
{
	return survey_tree(&gofer->guards, folder, (struct survey_plan){1, .reads_index = true});
}

static int survey_grant(const struct root *root)
{
	struct fs_gofer *gofer = root->gofer;
	SCOPED_STRINGS struct strings seen = {0};
	int error = survey_tree(&gofer->guards, root->grant->path,
				(struct survey_plan){SURVEY_FOLDERS, .seen = &seen});
	for (size_t i = 0; i < seen.count; i++)
		surveyed_add(&gofer->surveyed, root, path_below(seen.items[i], root->grant->path));
	return error;
}

// A symlink in a staged grant may lead into a written one.
static int survey_grants(struct fs_gofer *gofer)
{
	int error = 0;
	for (const struct root *root = gofer->roots; root < gofer->roots + gofer->policy->count && !error;
	     root++) {
		if (root->grant->access == GRANT_WRITE)
			error = survey_above(&gofer->guards, root->grant->path);
		if (!error && root->layer && root->grant->is_folder && root->grant->role != GRANT_SYSTEM)
			error = survey_grant(root);
	}
	gofer->has_surveyed = !error;
	return error;
}

// Where the folder ends that follows the one which ends at `end`.
static size_t next_end(const char *path, size_t end)
{
	return (size_t)(strchrnul(path + end + 1, '/') - path);
}

// How much of a folder's path is worth a survey. No tool of the host's goes beyond PATH_MAX.
static size_t notable_length(const char *path, size_t length)
{
	size_t end = 0;
	while (end < length) {
		const char *rest = path + end + (end > 0);
		size_t next = next_end(path, end);
		if (next >= PATH_MAX || name_below(rest, ".git") || name_below(rest, "node_modules"))
			break;
		end = next;
	}
	return end;
}

// From the top down, so the folders above a surveyed one are surveyed too.
static int survey_way(struct file_name name, size_t length)
{
	for (size_t end = 0;; end = next_end(name.path, end)) {
		if (!surveyed_has(&name.root->gofer->surveyed, name.root, name.path, end)) {
			SCOPED_MEM char *path = mem_strndup(name.path, end);
			SCOPED_FOUND struct found found = NOT_FOUND;
			struct file_name folder = {name.root, path};
			if (path && tree_find_name(folder, 0, &found) < 0)
				return 0;
			SCOPED_MEM char *host_path = path ? name_on_host(folder) : NULL;
			int error = host_path ? survey_one(name.root->gofer, host_path) : -ENOMEM;
			if (error)
				return error;
			surveyed_add(&name.root->gofer->surveyed, name.root, path);
		}
		if (end == length)
			return 0;
	}
}

int guarded_survey(struct file_name name, size_t length)
{
	struct fs_gofer *gofer = name.root->gofer;
	length = notable_length(name.path, length);
	bool knows_way =
		!name.root->grant->is_folder || surveyed_has(&gofer->surveyed, name.root, name.path, length);
	if (gofer->has_surveyed && knows_way)
		return 0;
	if (!gofer->names_are_exclusive)
		return RULES_NEED_EXCLUSIVE;
	int error = gofer->has_surveyed ? 0 : survey_grants(gofer);
	return error || knows_way ? error : survey_way(name, length);
}
