#include "run/sentry/mounts.h"

#include <string.h>
#include <sys/stat.h>

#include "base/escape.h"
#include "sentry/fs/dev/dev.h"
#include "sentry/fs/gofer/gofer.h"
#include "sentry/fs/proc/proc.h"
#include "sentry/fs/sys/sys.h"
#include "sentry/fs/tmp/tmpfs.h"
#include "sentry/fs/tty/pts.h"
#include "sentry/net/network.h"
#include "sentry/vfs/mount.h"

static int mount_new(const char *at, int (*create)(struct inode **out), unsigned flags)
{
	SCOPED_INODE struct inode *root = NULL;
	int error = create(&root);
	return error < 0 ? error : mount_add(at, root, flags);
}

// A folder that anyone may write in belongs to root, as /tmp does; the others are the user's.
static int mount_scratch(const struct workload_policy *policy, const struct view_entry *entry, unsigned flags)
{
	bool is_users = !(entry->mode & S_ISVTX) && !policy->container.is_container;
	SCOPED_INODE struct inode *root = NULL;
	int error = tmpfs_new(entry->mode, is_users ? policy->uid : entry->uid,
			      is_users ? policy->gid : entry->gid, &root);
	if (error < 0)
		return error;
	if (entry->size)
		tmpfs_set_size(root, entry->size);
	return (entry->copies_up ? mount_add_copy : mount_add)(entry->at, root, flags);
}

// A container's programs add to it, as syslog does its socket.
static int mount_scratch_devices(const struct workload_policy *policy, const struct view_entry *entry)
{
	int error = mount_scratch(policy, entry, MOUNT_DEVICES);
	return error < 0 ? error : dev_fill_folder(entry->at);
}

static int mount_devices(const struct workload_policy *policy, const struct view_entry *entry)
{
	int error = entry->writable ? mount_scratch_devices(policy, entry)
				    : mount_new("/dev", dev_filesystem_create, MOUNT_DEVICES);
	return error < 0 ? error
			 : mount_new("/dev/pts", pts_filesystem_create, MOUNT_DEVICES | MOUNT_NO_EXEC);
}

static int add_entry(const struct workload_policy *policy, const struct gofer_roots *roots,
		     const struct view_entry *entry)
{
	unsigned flags = (entry->writable ? 0 : MOUNT_READ_ONLY) | (entry->noexec ? MOUNT_NO_EXEC : 0) |
			 (entry->obeys_set_id ? MOUNT_SET_ID : 0) | (entry->is_home ? MOUNT_HOME : 0);
	switch (entry->kind) {
	case VIEW_GRANT:
		return gofer_mount(roots, entry->grant, entry->at,
				   flags | (entry->is_system ? MOUNT_SYSTEM : 0));
	case VIEW_SCRATCH:
		return mount_scratch(policy, entry, flags);
	case VIEW_SYMLINK:
		return mount_add_symlink(entry->at, entry->text);
	case VIEW_TEXT:
		return mount_add_file(entry->at, entry->text, strlen(entry->text));
	case VIEW_TRUST:
		return network_add_trust_file(entry->at, entry->grant);
	case VIEW_SOCKET:
		return network_add_host_socket(entry->at, entry->grant);
	case VIEW_PROC:
		return mount_new(entry->at, proc_filesystem_create,
				 MOUNT_NO_EXEC | (policy->container.is_container ? flags : 0));
	case VIEW_SYS:
		return mount_new(entry->at, sys_filesystem_create, MOUNT_READ_ONLY | MOUNT_NO_EXEC);
	case VIEW_DEV:
		return mount_devices(policy, entry);
	case VIEW_MASK:
		return mount_mask(entry->at);
	case VIEW_READ_ONLY:
		return mount_read_only(entry->at);
	}
	return -EINVAL;
}

static int add_entries(const struct workload_policy *policy, const struct gofer_roots *roots,
		       struct failure *failure)
{
	for (size_t i = 0; i < policy->view.count; i++) {
		const struct view_entry *entry = &policy->view.entries[i];
		int error = add_entry(policy, roots, entry);
		if (error < 0) {
			failure_set(failure, "cannot set up %s in the sandbox: %s", escaped(entry->at).text,
				    strerror(-error));
			return error;
		}
	}
	return 0;
}

int mounts_build(const struct workload_policy *policy, struct failure *failure)
{
	if (mounts_init() < 0)
		return out_of_memory(failure);
	if (policy->container.is_container)
		mounts_make_real_points();
	struct gofer_roots roots = gofer_ask_for_roots();
	int error = add_entries(policy, &roots, failure);
	buffer_free(&roots.known);
	if (error < 0)
		return error;
	error = policy->has_published_ports ? network_publish_ports() : 0;
	return error < 0 ? refuse(failure, "cannot publish ports: %s", strerror(-error)) : 0;
}
