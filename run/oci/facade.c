#include "run/oci/facade.h"

#include <fcntl.h>
#include <linux/mount.h>
#include <sched.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/host.h"
#include "run/changes/disk.h"

// <sys/mount.h> has it, but clashes with the kernel's header in some versions of the C library.
#define DETACH 2
#define INERT (MOUNT_ATTR_NODEV | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC)

// Each of these two gives a tree that is mounted nowhere yet.
static int copy_tree(const char *path, bool is_writable)
{
	SCOPED_FD int source = disk_open(AT_FDCWD, path, O_PATH);
	if (source < 0)
		return source;
	SCOPED_FD int tree = (int)syscall(SYS_open_tree, source, "",
					  AT_EMPTY_PATH | AT_RECURSIVE | OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
	struct mount_attr attributes = {.attr_set = INERT | (is_writable ? 0 : MOUNT_ATTR_RDONLY)};
	if (tree < 0 || syscall(SYS_mount_setattr, tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &attributes,
				sizeof attributes) < 0)
		return host_error();
	return take_fd(&tree);
}

static int make_empty_tree(void)
{
	SCOPED_FD int context = (int)syscall(SYS_fsopen, "tmpfs", FSOPEN_CLOEXEC);
	if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
		return host_error();
	return (int)host_result(syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, INERT | MOUNT_ATTR_RDONLY));
}

static int tree_of(const struct policy *policy, const struct view_entry *entry)
{
	return entry->kind == VIEW_GRANT ? copy_tree(policy->files.grants[entry->grant].path, entry->writable)
					 : make_empty_tree();
}

// The path is the image's, so no symlink in it is followed. One that has no place is left out.
static void attach(const struct policy *policy, const struct view_entry *entry, int root)
{
	if (entry->kind != VIEW_GRANT && !entry->is_folder)
		return;
	SCOPED_FD int place = disk_open(root, entry->at + 1, O_PATH);
	SCOPED_FD int tree = place < 0 ? place : tree_of(policy, entry);
	if (tree >= 0)
		syscall(SYS_move_mount, tree, "", place, "",
			MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH);
}

static int move_in(const struct policy *policy)
{
	const struct view *view = &policy->workload.view;
	if (syscall(SYS_mount, NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
		return host_error();
	SCOPED_FD int root = tree_of(policy, view->entries);
	if (root < 0)
		return root;
	if (syscall(SYS_move_mount, root, "", AT_FDCWD, "/", MOVE_MOUNT_F_EMPTY_PATH) < 0 || fchdir(root) < 0)
		return host_error();
	for (size_t i = 1; i < view->count; i++)
		attach(policy, &view->entries[i], root);
	// An initramfs cannot be left. Whoever enters the namespace still finds what lies on top of it.
	if (syscall(SYS_pivot_root, ".", ".") < 0)
		return (int)host_result(chroot("."));
	return (int)host_result(syscall(SYS_umount2, ".", DETACH));
}

int facade_enter(const struct policy *policy, struct failure *failure)
{
	int error = (int)host_result(unshare(CLONE_NEWNS));
	if (error == -EPERM)
		return 0;
	if (error == 0)
		error = move_in(policy);
	return error < 0 ? refuse(failure, "cannot show the container's root to its engine: %s",
				  strerror(-error))
			 : 0;
}
