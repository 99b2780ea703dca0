// A hostile file gofer against the Sentry. The input is a series of actions on a grant, each a byte that is
// followed by the replies to the calls it makes: an i16 code, a u16 length and the body.
#include <errno.h>

#include "base/alloc.h"
#include "sentry/fs/gofer/gofer.h"
#include "sentry/fs/gofer/node.h"
#include "sentry/vfs/attributes.h"
#include "sentry/vfs/cache.h"
#include "sentry/vfs/folder.h"
#include "sentry/vfs/mount.h"
#include "sentry/vfs/names.h"
#include "sentry/vfs/xattr.h"
#include "tests/fuzz/fuzz.h"

#define ACTION_BITS 4
#define MAX_ERRNO 133

static struct cursor input;

// These four stand in for gofer/wire/client.c.

struct wire_client *wire_client_create(int fd, enum wire_transport transport)
{
	return (struct wire_client *)&input;
}

void wire_client_ask_for_slates(struct wire_client *client)
{
}

int wire_call(struct wire_client *client, struct wire_call *call)
{
	int code = (int16_t)cursor_u16(&input);
	size_t length = cursor_u16(&input);
	const void *body = cursor_take(&input, length);
	if (input.failed || code < -MAX_ERRNO)
		return -EIO;
	// A block of exactly this size lets the sanitizer see a read past it.
	call->reply_storage.data = mem_copy(body, length);
	call->reply = cursor_over(call->reply_storage.data, length);
	return code;
}

void wire_call_release(struct wire_call *call)
{
	buffer_free(&call->request);
	buffer_free(&call->reply_storage);
}

static bool take_entry(void *context, const struct folder_entry *entry)
{
	ASSERT(entry->name.length && !memchr(entry->name.text, '/', entry->name.length));
	return true;
}

static int use_file(struct location location, int flags)
{
	SCOPED_FILE struct file *file = NULL;
	int error = path_open(location, flags, 0644, &file);
	if (error)
		return error;
	if (inode_is_folder(file_inode(file)))
		return folder_read(file, NULL, take_entry, NULL);
	char data[16] = "";
	struct io io = io_from_local(NULL, data, sizeof data);
	off_t position = flags & O_APPEND ? POSITION_APPEND : 0;
	if (file_is_writable(file) && file->ops->write(file, &io, &position) < 0)
		return file->ops->lock_host(file, &(struct host_lock){HOST_LOCK_TEST, F_WRLCK, 0, 0});
	struct attributes attributes;
	return file_read_at(file, NULL, data, sizeof data, 0) < 0 ||
	       path_attributes(NULL, &file->path, &attributes);
}

static int use_path(struct location location, unsigned action)
{
	SCOPED_PATH struct path path = {0};
	SCOPED_BUFFER struct buffer text = {0};
	int error = path_lookup(location, AT_SYMLINK_NOFOLLOW, &path);
	if (error)
		return error;
	switch (action % 6) {
	case 0:
		return path_read_link(NULL, &path, &text);
	case 1:
		return path_statfs(&path, &(struct statfs){0});
	case 2:
		return path_chmod(NULL, &path, 0600);
	case 3:
		return path_link(&path, location_at_cwd(NULL, "/grant/b"));
	case 4:
		return xattr_list(NULL, &path, &text);
	default:
		return xattr_get(NULL, &path, "user.a", &text);
	}
}

static int ask_for_roots(void)
{
	SCOPED_BUFFER struct buffer known = gofer_ask_for_roots().known;
	ASSERT(known.length % sizeof(struct fs_root) == 0);
	return 0;
}

static int act(uint8_t choice)
{
	static const char *const paths[] = {"/grant/a", "/grant/b", "/grant/a/b", "/grant"};
	static const int open_flags[] = {O_RDONLY, O_RDWR | O_CREAT, O_WRONLY | O_APPEND | O_TRUNC,
					 O_RDWR | O_TMPFILE};
	struct location location = location_at_cwd(NULL, paths[(choice >> ACTION_BITS) % ARRAY_SIZE(paths)]);
	unsigned action = choice % (1U << ACTION_BITS);
	if (action < ARRAY_SIZE(open_flags))
		return use_file(location, open_flags[action] | O_NONBLOCK);
	switch (action) {
	case 4:
		return path_make(location, S_IFDIR | 0755, 0, NULL);
	case 5:
		return path_symlink(location, "b");
	case 6:
		return path_unlink(location);
	case 7:
		return path_rmdir(location);
	case 8:
		return path_rename(location, location_at_cwd(NULL, "/grant/b"), 0);
	case 15:
		return ask_for_roots();
	default:
		return use_path(location, action);
	}
}

// Gives its root.
static struct dentry *mount_grant(void)
{
	static const struct {
		int16_t code;
		uint16_t length;
		struct fs_attributes attributes;
	} __attribute__((packed)) reply = {0, sizeof reply.attributes, {.mode = S_IFDIR | 0755, .links = 2}};
	input = cursor_over(&reply, sizeof reply);
	struct path root;
	ASSERT(gofer_connect(-1, WIRE_STREAM, (struct gofer_identity){0}) == 0 && mounts_init() == 0);
	ASSERT(gofer_mount(&(struct gofer_roots){0}, 0, "/grant", 0) == 0 &&
	       path_lookup(location_at_cwd(NULL, "/grant"), 0, &root) == 0);
	return root.dentry;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct dentry *root;
	if (!root)
		root = mount_grant();
	input = cursor_over(data, size);
	while (input.left && !input.failed)
		act(cursor_u8(&input));

	for (struct dentry *child; (child = list_first(&root->children, struct dentry, sibling));) {
		dentry_detach(dentry_get(child));
		dentry_put(child);
	}
	return 0;
}
