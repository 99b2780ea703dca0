// Mounts that are made from what they cover.
#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "base/strings.h"
#include "sentry/fs/tmp/tmpfs.h"
#include "sentry/vfs/devices.h"
#include "sentry/vfs/folder.h"
#include "sentry/vfs/mount.h"
#include "sentry/vfs/names.h"
#include "sentry/vfs/walk.h"

#define COPY_CHUNK (128 * KIB)

// Leaves `out` zeroed if there is nothing.
static int find_covered(const char *at, struct path *out)
{
	int error = path_lookup(location_at_cwd(NULL, at), 0, out);
	return error == -ENOENT || error == -ENOTDIR ? 0 : error;
}

int mount_mask(const char *at)
{
	SCOPED_PATH struct path covered = {0};
	int error = find_covered(at, &covered);
	if (!covered.dentry)
		return error;
	bool is_folder = inode_is_folder(path_inode(&covered));
	struct creation null = {.mode = S_IFCHR | 0666, .special_device = DEVICE_NULL};
	error = is_folder ? tmpfs_new(01777, 0, 0, &null.inode) : tmpfs_create(&null);
	SCOPED_INODE struct inode *mask = null.inode;
	return error ? error : mount_add(at, mask, MOUNT_READ_ONLY | (is_folder ? 0 : MOUNT_DEVICES));
}

int mount_read_only(const char *at)
{
	SCOPED_PATH struct path covered = {0};
	int error = find_covered(at, &covered);
	if (!covered.dentry)
		return error;
	struct inode *inode = path_inode(&covered);
	unsigned flags = covered.mount->flags | MOUNT_READ_ONLY;
	if (!inode_is_folder(inode) || !tmpfs_holds(inode))
		return mount_add(at, inode, flags);
	// A scratch folder's names hang on its place, so another mount of it would be empty.
	SCOPED_INODE struct inode *root = NULL;
	error = tmpfs_new(inode->attributes.mode, inode->attributes.uid, inode->attributes.gid, &root);
	return error ? error : mount_add_copy(at, root, flags);
}

struct copying {
	struct path source; // covered by now
	const char *at;
	struct strings pending; // relative to both
	const char *folder;     // the one being listed
	bool failed;
};

static bool note_entry(void *context, const struct folder_entry *entry)
{
	struct copying *copying = context;
	if (!name_is(entry->name, ".") && !name_is(entry->name, ".."))
		copying->failed |= strings_adopt(&copying->pending,
						 mem_printf("%s/%.*s", copying->folder,
							    (int)entry->name.length, entry->name.text)) < 0;
	return !copying->failed;
}

static int list_folder(struct copying *copying, const struct path *folder, const char *name)
{
	SCOPED_FILE struct file *file = NULL;
	copying->folder = name;
	int error = path_open_found(NULL, folder, O_RDONLY, &file);
	if (!error)
		error = folder_read(file, NULL, note_entry, copying);
	return copying->failed ? -ENOMEM : error;
}

static int copy_content(const struct path *source, const struct path *copy)
{
	SCOPED_FILE struct file *from = NULL, *to = NULL;
	SCOPED_MEM char *chunk = mem_alloc_raw(COPY_CHUNK);
	long result = chunk ? path_open_found(NULL, source, O_RDONLY, &from) : -ENOMEM;
	if (result == 0)
		result = path_open_found(NULL, copy, O_WRONLY, &to);
	// What a short write leaves is read again.
	for (off_t done = 0; result >= 0 && (result = file_read_at(from, NULL, chunk, COPY_CHUNK, done)) > 0;
	     done += result) {
		struct io io = io_from_local(NULL, chunk, (size_t)result);
		result = file_write(to, &io, NULL, 0);
	}
	return (int)result;
}

static int make_copy(const struct path *source, struct location place)
{
	struct attributes original = path_inode(source)->attributes;
	SCOPED_BUFFER struct buffer target = {0};
	int error = S_ISLNK(original.mode) ? path_read_link(NULL, source, &target) : 0;
	if (!error)
		error = S_ISLNK(original.mode) ? path_symlink(place, buffer_text(&target))
					       : path_make(place, original.mode, 0, NULL);
	SCOPED_PATH struct path copy = {0};
	if (!error)
		error = path_lookup(place, AT_SYMLINK_NOFOLLOW, &copy);
	if (!error && S_ISREG(original.mode))
		error = copy_content(source, &copy);
	struct attribute_change change = {CHANGE_UID | CHANGE_GID | CHANGE_MODIFIED, .uid = original.uid,
					  .gid = original.gid, .modified = original.modified};
	return error ? error : inode_apply_change(NULL, copy.dentry, &change);
}

static int copy_entry(struct copying *copying, const char *name)
{
	SCOPED_MEM char *place = mem_printf("%s%s", copying->at, name);
	SCOPED_WALK struct walk walk = walk_for(location_at_cwd(NULL, name));
	walk.at = path_get(&copying->source);
	walk.root = path_get(&copying->source);
	walk.now = clock_now();
	int error = place ? walk_to_end(&walk, AT_SYMLINK_NOFOLLOW) : -ENOMEM;
	if (error)
		return error;
	mode_t mode = path_inode(&walk.at)->attributes.mode;
	if (S_ISDIR(mode) || S_ISREG(mode) || S_ISLNK(mode))
		error = make_copy(&walk.at, location_at_cwd(NULL, place));
	return error || !S_ISDIR(mode) ? error : list_folder(copying, &walk.at, name);
}

int mount_add_copy(const char *at, struct inode *root, unsigned flags)
{
	SCOPED_PATH struct path covered = {0}, made = {0};
	int error = find_covered(at, &covered);
	if (!covered.dentry)
		return error ? error : mount_add(at, root, flags);
	struct copying copying = {covered, .at = at};
	error = mount_add(at, root, flags & ~MOUNT_READ_ONLY);
	if (!error)
		error = list_folder(&copying, &covered, "");
	for (size_t i = 0; !error && i < copying.pending.count; i++)
		error = copy_entry(&copying, copying.pending.items[i]);
	strings_free(&copying.pending);
	if (!error)
		error = path_lookup(location_at_cwd(NULL, at), 0, &made);
	if (!error)
		made.mount->flags = flags;
	return error;
}
