#include "sentry/fs/gofer/gofer.h"

#include <errno.h>
#include <linux/magic.h>

#include "base/alloc.h"
#include "platform/platform.h"
#include "sentry/fs/gofer/identity.h"
#include "sentry/fs/gofer/operations.h"
#include "sentry/vfs/mount.h"

const struct inode_ops gofer_inode_ops = {
	.lookup = gofer_lookup,
	.list = gofer_list,
	.refresh = gofer_refresh,
	.open = gofer_open,
	.read_link = gofer_read_link,
	.change = gofer_change,
	.lock_folder = gofer_lock_folder,
	.sync_folder = gofer_sync_folder,
	.create = gofer_create,
	.link = gofer_link,
	.remove = gofer_remove,
	.rename = gofer_rename,
	.get_xattr = gofer_get_xattr,
	.list_xattrs = gofer_list_xattrs,
	.set_xattr = gofer_set_xattr,
	.release = node_release,
};

static struct wire_client *measurer;

static void add_stub(struct wire_call *call, pid_t stub, bool detail)
{
	buffer_add_u32(&call->request, (uint32_t)stub);
	buffer_add_u8(&call->request, detail);
}

static int read_usage(struct wire_call *call, int result, struct usage *out)
{
	if (result < 0)
		return result;
	struct usage usage;
	cursor_copy(&call->reply, &usage, sizeof usage);
	if (!cursor_finished(&call->reply))
		return -EIO;
	*out = usage;
	return 0;
}

static int measure_stub(pid_t stub, bool detail, struct usage *out)
{
	SCOPED_GOFER_CALL struct gofer_call call = gofer_call_begin(FS_MEASURE, NULL);
	add_stub(&call.wire, stub, detail);
	return read_usage(&call.wire, gofer_call_run(&call), out);
}

static int measure_stub_elsewhere(pid_t stub, bool detail, struct usage *out)
{
	SCOPED_WIRE_CALL struct wire_call call = wire_call_of(FS_MEASURE);
	add_stub(&call, stub, detail);
	return read_usage(&call, wire_call(measurer, &call), out);
}

int gofer_measure_by(int fd)
{
	measurer = wire_client_create(fd, WIRE_SOCKET);
	if (!measurer)
		return -ENOMEM;
	platform_set_usage_meter(measure_stub_elsewhere);
	return 0;
}

int gofer_connect(int fd, enum wire_transport transport, struct gofer_identity identity)
{
	identity_start(identity);
	int error = gofer_calls_start(fd, transport);
	if (!error)
		platform_set_usage_meter(measure_stub);
	return error;
}

struct gofer_roots gofer_ask_for_roots(void)
{
	SCOPED_GOFER_CALL struct gofer_call call = gofer_call_begin(FS_STAT_ROOTS, NULL);
	struct gofer_roots roots = {0};
	for (int error = gofer_call_run(&call); !error && call.wire.reply.left;) {
		struct fs_root root = {.code = (int64_t)cursor_u64(&call.wire.reply)};
		gofer_call_read_attributes(&call, &root.attributes);
		if (call.wire.reply.failed || root.code < 0)
			break;
		buffer_add(&roots.known, &root, sizeof root);
	}
	roots.asked_at = call.asked_at;
	return roots;
}

static int ask_for_root(struct gofer_grant *grant, struct fs_root *out, nanos *asked_at)
{
	SCOPED_GOFER_CALL struct gofer_call call = gofer_call_begin(FS_STAT, grant);
	buffer_add_u64(&call.wire.request, 0);
	gofer_call_add_name(&call, &(struct dentry){0}, NO_LEAF);
	buffer_add_u64(&call.wire.request, 0);
	out->code = gofer_call_run_for_attributes(&call, &out->attributes);
	*asked_at = call.asked_at;
	return (int)min_i64(out->code, 0);
}

static int find_root(const struct gofer_roots *roots, struct gofer_grant *grant, struct inode **out)
{
	struct fs_root root;
	nanos asked_at = roots->asked_at;
	int error = 0;
	if (grant->index < roots->known.length / sizeof root)
		memcpy(&root, roots->known.data + grant->index * sizeof root, sizeof root);
	else
		error = ask_for_root(grant, &root, &asked_at);
	if (error)
		return error;
	grant->filesystem.device = identity_device(root.attributes.device);
	grant->is_staged = root.code > 0;
	grant->is_single_file = !S_ISDIR(root.attributes.mode);
	*out = node_obtain(grant, &root.attributes, asked_at);
	return *out ? 0 : -ENOMEM;
}

int gofer_mount(const struct gofer_roots *roots, uint32_t index, const char *at, unsigned flags)
{
	struct gofer_grant *grant = mem_alloc(sizeof *grant);
	if (!grant)
		return -ENOMEM;
	grant->filesystem =
		(struct filesystem){.type = "gofer",
				    .magic = V9FS_MAGIC,
				    .name_lifetime = flags & MOUNT_SYSTEM ? SYSTEM_LIFETIME : GOFER_LIFETIME,
				    .is_settled = flags & MOUNT_SYSTEM,
				    .usage = gofer_usage};
	grant->index = index;
	grant->writable = !(flags & MOUNT_READ_ONLY);

	struct inode *root = NULL;
	int error = find_root(roots, grant, &root);
	if (!error)
		error = mount_add(at, root, flags);
	inode_put(root);
	if (error)
		mem_free(grant);
	return error;
}
