// The request for a folder's entries. A host folder is read as the Sentry asks. One with staged or held
// entries has no position to go on from, so it is read at once, and the replies after the first wait in a
// memory file.
#include "gofer/fs/list.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/host.h"
#include "gofer/fs/requests.h"
#include "gofer/fs/rules.h"

// An entry takes at most seven times as many bytes in a reply as in a batch from the host.
#define LIST_REPLY_GOAL (WIRE_MAX_BODY - 8 * TREE_LIST_BATCH)

// A folder can be readable but not searchable. Then no link count marks the attributes as unknown.
static struct fs_attributes unknown_attributes(uint64_t inode, mode_t type)
{
	return (struct fs_attributes){.inode = inode, .mode = type};
}

static void add_entry(struct buffer *reply, const char *leaf, uint64_t next,
		      const struct fs_attributes *attributes)
{
	buffer_add_u8(reply, FS_ENTRY_FULL);
	buffer_add_string(reply, leaf);
	buffer_add_u64(reply, next);
	buffer_add(reply, attributes, sizeof *attributes);
}

// Takes over the handle's descriptor, which is kept if there is `more`. Passes that on.
static int end_reply(struct fs_gofer *gofer, struct buffer *reply, int more, struct handle handle)
{
	uint64_t number = 0;
	int error = 0;
	if (more > 0 && handle.fd >= 0)
		error = handles_add(&gofer->handles, handle, &number);
	else
		host_close(&handle.fd);
	buffer_add_u8(reply, 0);
	buffer_add_u64(reply, number);
	return error ? error : more;
}

static int add_host_entry(void *reply, int folder, const struct dirent64 *entry)
{
	struct fs_attributes attributes = unknown_attributes(entry->d_ino, DTTOIF(entry->d_type));
	if (tree_stat(folder, entry->d_name, &attributes) != -ENOENT)
		add_entry(reply, entry->d_name, (uint64_t)entry->d_off, &attributes);
	return 0;
}

static int add_brief_entry(void *reply, int folder, const struct dirent64 *entry)
{
	if (entry->d_type != DT_REG)
		return add_host_entry(reply, folder, entry);
	buffer_add_u8(reply, FS_ENTRY_BRIEF);
	buffer_add_string(reply, entry->d_name);
	buffer_add_u64(reply, entry->d_ino);
	return 0;
}

static int refuse_entry(void *unused, int folder, const struct dirent64 *entry)
{
	return -E2BIG;
}

// Gives 1 if the folder may have more entries.
static int add_host_entries(int folder, tree_visitor *add, struct buffer *reply)
{
	int more = 1;
	while (more > 0 && reply->length < LIST_REPLY_GOAL && !reply->failed)
		more = tree_list_some(folder, add, reply);
	return more;
}

// Some filesystems keep positions valid only while the folder stays open.
static int list_host(struct fs_gofer *gofer, struct found *found, off_t position, struct buffer *reply)
{
	SCOPED_FD int folder = tree_open_found(gofer, found, O_RDONLY | O_DIRECTORY);
	if (folder < 0)
		return folder;
	if (position && lseek(folder, position, SEEK_SET) < 0)
		return host_error();
	int more = add_host_entries(folder, add_host_entry, reply);
	return end_reply(gofer, reply, more, (struct handle){.fd = take_fd(&folder), .root = found->root});
}

bool list_small_folder(struct fs_gofer *gofer, struct found *found, bool is_brief, struct buffer *reply)
{
	SCOPED_FD int folder =
		layer_is_in_use(found->root) ? -1 : tree_open_found(gofer, found, O_RDONLY | O_DIRECTORY);
	int more = folder < 0 ? folder
			      : add_host_entries(folder, is_brief ? add_brief_entry : add_host_entry, reply);
	// Only a further step shows that this was all.
	if (more > 0)
		more = tree_list_some(folder, refuse_entry, NULL);
	buffer_add_u8(reply, 0);
	return more == 0;
}

// Page N of the memory file lies at N * WIRE_MAX_BODY, and is a u32 length and the entries of reply N + 1.
struct pages {
	struct buffer *reply, later;
	uint64_t count; // of the replies that are full
	int fd;
};

static int write_page(struct pages *pages)
{
	if (pages->fd < 0)
		pages->fd = (int)host_result(memfd_create("listing", MFD_CLOEXEC));
	if (pages->fd < 0 || pages->later.failed)
		return pages->fd < 0 ? pages->fd : -ENOMEM;
	uint32_t length = (uint32_t)pages->later.length;
	int error = lseek(pages->fd, (off_t)((pages->count - 1) * WIRE_MAX_BODY), SEEK_SET) < 0
			    ? host_error()
			    : host_write_all(pages->fd, &length, sizeof length);
	if (!error)
		error = host_write_all(pages->fd, pages->later.data, length);
	buffer_reset(&pages->later);
	return error;
}

static int add_layered_entry(void *context, const struct listed *listed)
{
	struct pages *pages = context;
	struct fs_attributes attributes = unknown_attributes(listed->inode, listed->type);
	if (listed_stat(listed, &attributes) == -ENOENT)
		return 0;
	struct buffer *page = pages->count ? &pages->later : pages->reply;
	add_entry(page, listed->leaf, pages->count, &attributes);
	if (page->length < LIST_REPLY_GOAL)
		return 0;
	int error = pages->count ? write_page(pages) : 0;
	pages->count++;
	return error;
}

static int list_layered(struct fs_gofer *gofer, struct file_name name, struct buffer *reply)
{
	struct pages pages = {.reply = reply, .fd = -1};
	pthread_rwlock_rdlock(&gofer->names);
	int error = layer_list(name, add_layered_entry, &pages);
	pthread_rwlock_unlock(&gofer->names);
	if (!error && pages.count)
		error = write_page(&pages);
	buffer_free(&pages.later);
	return end_reply(gofer, reply, error ? error : pages.count > 0,
			 (struct handle){.fd = pages.fd, .root = name.root, .is_listing = true});
}

// A page that is not full is the last.
static int add_page(int fd, uint64_t number, struct buffer *reply)
{
	uint32_t length = 0;
	off_t start = (off_t)(number * WIRE_MAX_BODY % INT64_MAX);
	if (pread(fd, &length, sizeof length, start) != sizeof length || length > WIRE_MAX_BODY - KIB)
		return -EINVAL;
	void *entries = buffer_extend(reply, length);
	if (reply->failed)
		return -ENOMEM;
	return pread(fd, entries, length, start + (off_t)sizeof length) == length ? length >= LIST_REPLY_GOAL
										  : -EIO;
}

static int list_on(struct fs_gofer *gofer, uint64_t number, uint64_t position, struct buffer *reply)
{
	struct handle handle;
	int more = handles_get(&gofer->handles, number, &handle);
	if (more < 0)
		return more;
	if (handle.is_listing)
		more = add_page(handle.fd, position, reply);
	else
		more = lseek(handle.fd, (off_t)position, SEEK_SET) < 0
			       ? host_error()
			       : add_host_entries(handle.fd, add_host_entry, reply);
	host_close(&handle.fd);
	return end_reply(gofer, reply, more, handle);
}

int serve_list(struct fs_gofer *gofer, struct wire_request *request)
{
	struct object object = name_read_object(gofer, &request->body);
	uint64_t position = cursor_u64(&request->body);
	if (!cursor_finished(&request->body))
		return -EPROTO;
	if (object.handle)
		return list_on(gofer, object.handle, position, &request->reply);

	SCOPED_FOUND struct found found = NOT_FOUND;
	int error = rules_find(gofer, &object, TO_LIST, &found);
	if (error)
		return error;
	if (layer_is_in_use(found.root) && S_ISDIR(found.attributes.mode))
		return position ? -EINVAL : list_layered(gofer, object.name, &request->reply);
	return list_host(gofer, &found, (off_t)position, &request->reply);
}
