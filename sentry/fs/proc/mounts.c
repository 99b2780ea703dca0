// The table of mounts, in its three spellings. It names no host path.
#include <sys/sysmacros.h>

#include "sentry/fs/proc/tables.h"
#include "sentry/fs/synthetic/text_file.h"
#include "sentry/vfs/mount_types.h"

static const char *access_of(const struct mount *mount)
{
	return mount->flags & MOUNT_READ_ONLY ? "ro" : "rw";
}

static void add_point(struct buffer *out, struct task *reader, const struct mount *mount)
{
	SCOPED_BUFFER struct buffer point = {0};
	path_format(reader, &(struct path){(struct mount *)mount, mount->root}, &point);
	text_add_escaped(out, &point, " \t\n\\");
}

static void add_options(struct buffer *out, const struct mount *mount)
{
	buffer_printf(out, "%s%s%s%s", access_of(mount), mount->flags & MOUNT_SET_ID ? "" : ",nosuid",
		      mount->flags & MOUNT_DEVICES ? "" : ",nodev",
		      mount->flags & MOUNT_NO_EXEC ? ",noexec" : "");
}

int proc_show_mounts(const struct query *query, struct buffer *out)
{
	for (const struct mount *mount = mounts_next(NULL); mount; mount = mounts_next(mount)) {
		buffer_printf(out, "%s ", mount_type(mount));
		add_point(out, query->task, mount);
		buffer_printf(out, " %s ", mount_type(mount));
		add_options(out, mount);
		buffer_add_text(out, " 0 0\n");
	}
	return 0;
}

int proc_show_mountinfo(const struct query *query, struct buffer *out)
{
	for (const struct mount *mount = mounts_next(NULL); mount; mount = mounts_next(mount)) {
		dev_t device = mount->root->inode->attributes.device;
		const struct mount *parent = mount->point.mount ? mount->point.mount : mount;
		buffer_printf(out, "%d %d %u:%u / ", mount->id, parent->id, major(device), minor(device));
		add_point(out, query->task, mount);
		buffer_add_text(out, " ");
		add_options(out, mount);
		buffer_printf(out, " - %s %s %s\n", mount_type(mount), mount_type(mount), access_of(mount));
	}
	return 0;
}

int proc_show_filesystems(const struct query *query, struct buffer *out)
{
	const char *type;
	for (size_t i = 0; (type = mount_type_at(i)); i++)
		buffer_printf(out, "nodev\t%s\n", type);
	return 0;
}
