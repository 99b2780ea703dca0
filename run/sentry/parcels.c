#include "run/sentry/parcels.h"

#include <dirent.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "base/host.h"
#include "policy/glob.h"
#include "policy/path.h"
#include "sentry/vfs/folder.h"
#include "sentry/vfs/open.h"

// How many names a collection looks at before it gives up.
#define MAX_NAMES 200000

static int make_parents(struct task *task, char *path, size_t known_length)
{
	for (char *slash = strchr(path + known_length + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		int error = path_make(location_at_cwd(task, path), S_IFDIR | 0777, 0, NULL);
		*slash = '/';
		if (error < 0 && error != -EEXIST)
			return error;
	}
	return 0;
}

static int place(struct task *task, const char *home, const char *name, struct cursor content)
{
	SCOPED_MEM char *path = mem_printf("%s/%s", home, name);
	SCOPED_FILE struct file *file = NULL;
	bool is_script = content.left >= 2 && memcmp(content.at, "#!", 2) == 0;
	bool is_program = content.left >= 4 && memcmp(content.at, "\177ELF", 4) == 0;
	int error = path ? make_parents(task, path, strlen(home)) : -ENOMEM;
	if (error == 0)
		error = path_open(location_at_cwd(task, path), O_WRONLY | O_CREAT | O_TRUNC | O_NONBLOCK,
				  is_script || is_program ? 0777 : 0666, &file);
	struct io io = io_from_local(task, (void *)content.at, content.left);
	while (error == 0 && io_left(&io)) {
		long written = file_write(file, &io, NULL, 0);
		if (written <= 0)
			error = written < 0 ? (int)written : -EIO;
	}
	return error;
}

int parcels_place(struct task *task, const struct job *job, const char *home, struct failure *failure)
{
	for (struct cursor files = cursor_over(job->files.data, job->files.length); files.left > 0;) {
		const char *name = cursor_string(&files);
		struct cursor content = cursor_blob(&files);
		int error = files.failed ? -EPROTO : place(task, home, name, content);
		if (error < 0)
			return refuse(failure, "cannot place %s in the job's home: %s", escaped(name).text,
				      strerror(-error));
	}
	return 0;
}

struct collection {
	const struct job *job;
	int host_fd;
	size_t bytes_left, names_left;
	bool is_incomplete;
	// The walk in progress: from the home for relative globs, and from the root for absolute ones.
	const char *root;
	bool is_absolute;
	const struct mount *root_mount;
	struct strings pending; // relative to the root
};

// The glob as it applies from the walk's root, or NULL if it belongs to the other walk.
static const char *glob_in_walk(const struct collection *collection, const char *glob)
{
	if ((glob[0] == '/') != collection->is_absolute)
		return NULL;
	return strncmp(glob, "~/", 2) == 0 ? glob + 1 : glob;
}

// A folder that matches covers its content.
static bool covers(const char *glob, const char *path, bool is_folder)
{
	for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/'))
		if (glob_matches(glob, path, (size_t)(slash - path), GLOB_IS_FOLDER))
			return true;
	return glob_matches(glob, path, strlen(path), is_folder ? GLOB_IS_FOLDER : 0) ||
	       (is_folder && glob_may_match_below(glob, path, 0));
}

static bool is_wanted(const struct collection *collection, const char *path, bool is_folder)
{
	if (collection->is_absolute && (path_below(path, "proc") || path_below(path, "sys")))
		return false;
	for (size_t i = 0; i < collection->job->collect.count; i++) {
		const char *glob = glob_in_walk(collection, collection->job->collect.items[i]);
		if (glob && covers(glob, path, is_folder))
			return true;
	}
	return false;
}

struct visit {
	struct collection *collection;
	const char *folder;
};

static bool consider_entry(void *context, const struct folder_entry *entry)
{
	const struct visit *visit = context;
	struct collection *collection = visit->collection;
	const char *name = entry->name.text;
	int length = (int)entry->name.length;
	bool is_dots = length <= 2 && name[0] == '.' && name[length - 1] == '.';
	if (is_dots || (entry->type != DT_DIR && entry->type != DT_REG && entry->type != DT_UNKNOWN))
		return true;
	if (collection->names_left == 0)
		return false;
	collection->names_left--;
	SCOPED_MEM char *path =
		mem_printf("%s%s%.*s", visit->folder, *visit->folder ? "/" : "", length, name);
	if (path && !is_wanted(collection, path, entry->type != DT_REG))
		return true;
	// Folders can be nested without end, and each path is kept.
	if (path && strlen(path) >= PATH_MAX) {
		collection->is_incomplete = true;
		return true;
	}
	return strings_adopt(&collection->pending, TAKE(path)) == 0;
}

static int send_bytes(const struct collection *collection, const struct buffer *bytes)
{
	host_call_begin();
	int error = bytes->failed ? -ENOMEM : host_write_all(collection->host_fd, bytes->data, bytes->length);
	host_call_end();
	return error;
}

// A file is taken whole or not at all.
static int send_file(struct collection *collection, struct file *file, const char *path)
{
	struct attributes attributes;
	int error = path_attributes(NULL, &file->path, &attributes);
	if (error < 0)
		return error;
	SCOPED_MEM char *name = mem_printf("%s%s", collection->is_absolute ? "/" : "", path);
	size_t size = (size_t)attributes.size;
	if (!name || size + strlen(name) + PARCEL_OVERHEAD > collection->bytes_left)
		return -EFBIG;
	SCOPED_MEM char *content = mem_alloc_raw(size);
	long got = content ? file_read_at(file, NULL, content, size, 0) : -ENOMEM;
	if (got < 0)
		return (int)got;
	SCOPED_BUFFER struct buffer parcel = {0};
	buffer_add_string(&parcel, name);
	buffer_add_blob(&parcel, content, (size_t)got);
	collection->bytes_left -= size + strlen(name) + PARCEL_OVERHEAD;
	return send_bytes(collection, &parcel);
}

static int visit_path(struct collection *collection, const char *path)
{
	SCOPED_MEM char *absolute = mem_printf("%s/%s", collection->root, path);
	SCOPED_FILE struct file *place = NULL;
	struct open_how how = {.flags = O_PATH | O_NOFOLLOW, .resolve = RESOLVE_NO_SYMLINKS};
	int error = absolute ? path_open_how(location_at_cwd(NULL, absolute), &how, &place) : -ENOMEM;
	if (error < 0)
		return error == -ENOENT ? 0 : error;
	if (!*path)
		collection->root_mount = place->path.mount;
	bool is_folder = inode_is_folder(file_inode(place));
	bool is_match = inode_is_regular(file_inode(place)) && is_wanted(collection, path, false);
	if ((!is_folder && !is_match) ||
	    (!collection->is_absolute && place->path.mount != collection->root_mount))
		return 0;

	SCOPED_FILE struct file *file = NULL;
	error = path_open_found(NULL, &place->path, O_RDONLY | O_NONBLOCK, &file);
	if (error < 0)
		return error;
	return is_folder ? folder_read(file, NULL, consider_entry, &(struct visit){collection, path})
			 : send_file(collection, file, path);
}

static void walk(struct collection *collection, const char *root, bool is_absolute)
{
	collection->root = root;
	collection->is_absolute = is_absolute;
	collection->is_incomplete |= strings_add(&collection->pending, "") < 0;
	for (size_t i = 0; i < collection->pending.count; i++)
		collection->is_incomplete |= visit_path(collection, collection->pending.items[i]) != 0;
	strings_free(&collection->pending);
}

void parcels_collect(const struct job *job, const char *home, int host_fd)
{
	struct collection collection = {.job = job,
					.host_fd = host_fd,
					.bytes_left = job->options.collect_limit,
					.names_left = MAX_NAMES};
	walk(&collection, home, false);
	walk(&collection, "", true);
	SCOPED_BUFFER struct buffer end = {0};
	buffer_add_string(&end, "");
	if (!collection.is_incomplete)
		send_bytes(&collection, &end);
}
