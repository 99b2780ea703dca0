// The requests that only look: at a path, a file, a folder's entries or a filesystem.
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "base/host.h"
#include "gofer/fs/requests.h"
#include "gofer/fs/tree.h"

// An entry takes at most seven times as many bytes in a reply as in a batch from the host.
#define LIST_BATCH (8 * KIB)
#define LIST_REPLY_GOAL (WIRE_MAX_BODY - 8 * LIST_BATCH)

// Replaces `current` with its entry `leaf`.
static int walk_step(struct found *current, const char *leaf, struct buffer *reply)
{
	struct found next = NOT_FOUND;
	int error = tree_find_at(current->root, &(struct place){current->fd, leaf, false}, 0, &next);
	// The host's /proc cannot be entered, but must be seen, for the Sentry to mount its own there.
	if (error == -EACCES && tree_stat(current->fd, leaf, &next.attributes) == 0 &&
	    S_ISDIR(next.attributes.mode))
		buffer_add(reply, &next.attributes, sizeof next.attributes);
	if (error)
		return error;
	found_release(current);
	*current = next;

	size_t before = reply->length;
	buffer_add(reply, &next.attributes, sizeof next.attributes);
	error = S_ISLNK(next.attributes.mode) ? tree_read_link(next.fd, reply) : 0;
	if (error)
		buffer_truncate(reply, before);
	return error;
}

int serve_walk(struct fs_gofer *gofer, struct wire_request *request)
{
	struct object start = {.name = name_read(gofer, &request->body)};
	const char *path = name_read_path(&request->body);
	if (!cursor_finished(&request->body))
		return -EPROTO;

	SCOPED_FOUND struct found current = NOT_FOUND;
	int error = tree_find(gofer, &start, &current);
	if (error)
		return error;
	for (int step = 0; step < FS_MAX_WALK && *path && !error; step++) {
		char leaf[NAME_MAX + 1];
		size_t length = strcspn(path, "/");
		*(char *)mempcpy(leaf, path, length) = '\0';
		path += length + (path[length] == '/');
		error = walk_step(&current, leaf, &request->reply);
		if (S_ISLNK(current.attributes.mode))
			break;
	}
	return -error;
}

static int find_sole_object(struct fs_gofer *gofer, struct wire_request *request, struct found *out)
{
	struct object object = name_read_object(gofer, &request->body);
	return cursor_finished(&request->body) ? tree_find(gofer, &object, out) : -EPROTO;
}

int serve_stat(struct fs_gofer *gofer, struct wire_request *request)
{
	SCOPED_FOUND struct found found = NOT_FOUND;
	int error = find_sole_object(gofer, request, &found);
	if (!error)
		buffer_add(&request->reply, &found.attributes, sizeof found.attributes);
	return error;
}

int serve_read_link(struct fs_gofer *gofer, struct wire_request *request)
{
	SCOPED_FOUND struct found found = NOT_FOUND;
	int error = find_sole_object(gofer, request, &found);
	return error ? error : tree_read_link(found.fd, &request->reply);
}

static void add_entry(int folder, const struct dirent64 *entry, struct buffer *reply)
{
	if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
		return;
	// A folder can be readable but not searchable. Then no link count marks the attributes as unknown.
	struct fs_attributes attributes = {.inode = entry->d_ino, .mode = DTTOIF(entry->d_type)};
	if (tree_stat(folder, entry->d_name, &attributes) == -ENOENT)
		return;
	buffer_add_u8(reply, 1);
	buffer_add_string(reply, entry->d_name);
	buffer_add_u64(reply, (uint64_t)entry->d_off);
	buffer_add(reply, &attributes, sizeof attributes);
}

// Gives 1 if the folder may have more entries.
static int add_entries(int folder, struct buffer *reply)
{
	_Alignas(struct dirent64) char batch[LIST_BATCH];
	while (reply->length < LIST_REPLY_GOAL && !reply->failed) {
		long size = host_result(getdents64(folder, batch, sizeof batch));
		if (size <= 0)
			return (int)size;
		for (long at = 0; at < size;) {
			const struct dirent64 *entry = (const void *)(batch + at);
			add_entry(folder, entry, reply);
			at += entry->d_reclen;
		}
	}
	return 1;
}

int serve_list(struct fs_gofer *gofer, struct wire_request *request)
{
	struct object object = name_read_object(gofer, &request->body);
	off_t position = (off_t)cursor_u64(&request->body);
	if (!cursor_finished(&request->body))
		return -EPROTO;

	SCOPED_FOUND struct found found = NOT_FOUND;
	int error = tree_find(gofer, &object, &found);
	if (error)
		return error;
	SCOPED_FD int folder =
		object.handle ? take_fd(&found.fd) : tree_reopen(gofer, &found, O_RDONLY | O_DIRECTORY);
	if (folder < 0)
		return folder;
	if ((position || object.handle) && lseek(folder, position, SEEK_SET) < 0)
		return host_error();
	int more = add_entries(folder, &request->reply);
	if (more < 0)
		return more;

	// Some filesystems keep positions valid only while the folder stays open.
	uint64_t handle = 0;
	if (more && !object.handle)
		error = handles_add(&gofer->handles, (struct handle){take_fd(&folder), found.root, false},
				    &handle);
	buffer_add_u8(&request->reply, 0);
	buffer_add_u64(&request->reply, handle);
	return error ? error : more;
}

int serve_statfs(struct fs_gofer *gofer, struct wire_request *request)
{
	SCOPED_FOUND struct found found = NOT_FOUND;
	struct statfs host;
	int error = find_sole_object(gofer, request, &found);
	if (!error)
		error = (int)host_result(fstatfs(found.fd, &host));
	if (error)
		return error;
	struct fs_usage usage = {
		.type = (uint64_t)host.f_type,
		.block_size = (uint64_t)host.f_bsize,
		.name_limit = (uint64_t)host.f_namelen,
		.blocks = host.f_blocks,
		.free_blocks = host.f_bfree,
		.available_blocks = host.f_bavail,
		.files = host.f_files,
		.free_files = host.f_ffree,
	};
	buffer_add(&request->reply, &usage, sizeof usage);
	return 0;
}
