#include "run/changes/content.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd_alias.h"
#include "base/host.h"
#include "base/sparse_copy.h"
#include "run/changes/disk.h"
#include "run/changes/store.h"

#define USER_PREFIX "user."
#define BLOCK_SIZE (64 * KIB)

// Where a change's content is kept.
struct place {
	int folder;
	const char *path;
	struct object_name name;
};

static int find_place(const struct change_set *set, const struct change *change, struct place *out)
{
	out->name = store_name(change->object);
	out->folder = change->object ? set->objects : AT_FDCWD;
	out->path = change->object ? out->name.text : change->origin;
	if (!out->path)
		return -ENOENT;
	return change->object && !(change->after.mode & S_IRUSR) ? store_make_readable(set, change->object)
								 : 0;
}

static int open_content(const struct change_set *set, const struct change *change, bool for_reading)
{
	struct place place;
	int error = find_place(set, change, &place);
	if (error < 0)
		return error;
	return for_reading ? disk_open_file(place.folder, place.path)
			   : disk_open(place.folder, place.path, O_PATH);
}

int content_load(const struct change_set *set, const struct change *change, uint64_t limit,
		 struct buffer *out)
{
	struct place place;
	int error = find_place(set, change, &place);
	return error < 0 ? error : disk_read(place.folder, place.path, limit, out);
}

static int list_attributes(int file, struct strings *out)
{
	char names[XATTR_LIST_MAX];
	long size = file < 0 ? 0 : host_result(listxattr(fd_alias_of(file).text, names, sizeof(names)));
	for (const char *name = names; name < names + max_i64(size, 0); name += strlen(name) + 1)
		if (strncmp(name, USER_PREFIX, strlen(USER_PREFIX)) == 0 && strings_add(out, name) < 0)
			return -ENOMEM;
	strings_sort_unique(out);
	return 0;
}

// Each name, then its value.
static void read_attributes(int file, struct buffer *out)
{
	SCOPED_STRINGS struct strings names = {0};
	out->failed |= list_attributes(file, &names) < 0;
	for (size_t i = 0; i < names.count; i++) {
		char value[XATTR_SIZE_MAX];
		long size = getxattr(fd_alias_of(file).text, names.items[i], value, sizeof(value));
		buffer_add_string(out, names.items[i]);
		buffer_add_blob(out, value, (size_t)max_i64(size, 0));
	}
}

bool content_has_same_attributes(const struct change_set *set, const struct change *change)
{
	SCOPED_FD int source = open_content(set, change, false);
	SCOPED_FD int host = disk_open(AT_FDCWD, change->path, O_PATH);
	SCOPED_BUFFER struct buffer wanted = {0};
	SCOPED_BUFFER struct buffer present = {0};
	read_attributes(source, &wanted);
	read_attributes(host, &present);
	return buffer_equal(&wanted, &present);
}

static bool has_same_target(const struct change_set *set, const struct change *change)
{
	SCOPED_BUFFER struct buffer wanted = {0};
	SCOPED_BUFFER struct buffer present = {0};
	return content_load(set, change, PATH_MAX, &wanted) == 0 &&
	       disk_read(AT_FDCWD, change->path, PATH_MAX, &present) == 0 && buffer_equal(&wanted, &present);
}

static bool has_same_bytes(const struct change_set *set, const struct change *change)
{
	SCOPED_FD int source = open_content(set, change, true);
	SCOPED_FD int host = disk_open_file(AT_FDCWD, change->path);
	// An apply that was cut short may have landed a file that its owner cannot read.
	if (host == -EACCES)
		return set->is_resuming && change->current.modified == change->after.modified &&
		       change->current.inode != change->before.inode;
	char wanted[BLOCK_SIZE], present[BLOCK_SIZE];
	for (uint64_t left = change->after.size, size; left > 0; left -= size) {
		size = min_size(left, BLOCK_SIZE);
		if (host_read_all(source, wanted, size) < 0 || host_read_all(host, present, size) < 0 ||
		    memcmp(wanted, present, size) != 0)
			return false;
	}
	return content_has_same_attributes(set, change);
}

bool content_is_on_host(const struct change_set *set, const struct change *change)
{
	if (!change->after.mode || change->after.mode != change->current.mode)
		return change->after.mode == change->current.mode;
	if (change->after.size != change->current.size)
		return false;
	return S_ISLNK(change->after.mode) ? has_same_target(set, change) : has_same_bytes(set, change);
}

static int copy_attributes(int source, int file)
{
	SCOPED_STRINGS struct strings old_names = {0};
	SCOPED_BUFFER struct buffer wanted = {0};
	read_attributes(source, &wanted);
	int error = wanted.failed ? -ENOMEM : list_attributes(file, &old_names);
	struct fd_alias alias = fd_alias_of(file);
	for (size_t i = 0; error == 0 && i < old_names.count; i++)
		error = (int)host_result(removexattr(alias.text, old_names.items[i]));
	for (struct cursor cursor = cursor_over(wanted.data, wanted.length); error == 0 && cursor.left > 0;) {
		const char *name = cursor_string(&cursor);
		struct cursor value = cursor_blob(&cursor);
		error = (int)host_result(setxattr(alias.text, name, value.at, value.left, 0));
	}
	return error == -EOPNOTSUPP ? 0 : error;
}

static int set_time(const struct change *change, int folder, const char *name, int flags)
{
	nanos modified = change->after.modified;
	nanos part = (modified % SECOND + SECOND) % SECOND;
	struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, {(modified - part) / SECOND, part}};
	return (int)host_result(utimensat(folder, name, times, flags));
}

int content_finish(const struct change_set *set, const struct change *change, int file)
{
	SCOPED_FD int source = open_content(set, change, false);
	struct fd_alias alias = fd_alias_of(file);
	int error = source < 0 ? 0 : copy_attributes(source, file);
	if (error == 0 && source >= 0)
		error = set_time(change, AT_FDCWD, alias.text, 0);
	return error < 0 ? error : (int)host_result(chmod(alias.text, change->after.mode & ALLPERMS));
}

static int copy_file(const struct change_set *set, const struct change *change, int folder, const char *name)
{
	SCOPED_FD int source = open_content(set, change, true);
	if (source < 0)
		return source;
	SCOPED_FD int file =
		(int)host_result(openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
	int error = file < 0 ? file : sparse_copy(source, file, (off_t)change->after.size, false);
	if (error == 0)
		error = content_finish(set, change, file);
	// A network file system tells of a full disk only now.
	return error < 0 ? error : (int)host_result(close(take_fd(&file)));
}

int content_copy(const struct change_set *set, const struct change *change, int folder, const char *name)
{
	if (S_ISDIR(change->after.mode))
		return (int)host_result(mkdirat(folder, name, (change->after.mode & ACCESSPERMS) | S_IRWXU));
	if (S_ISREG(change->after.mode))
		return copy_file(set, change, folder, name);
	SCOPED_BUFFER struct buffer target = {0};
	int error = content_load(set, change, PATH_MAX, &target);
	if (error == 0)
		error = (int)host_result(symlinkat(buffer_text(&target), folder, name));
	return error < 0 ? error : set_time(change, folder, name, AT_SYMLINK_NOFOLLOW);
}
