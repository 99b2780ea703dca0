// The requests that fetch what the workload is expected to want next. It has asked for none of it, so what
// is denied or fails is left out without a report.
#include <errno.h>
#include <fcntl.h>

#include "base/alloc.h"
#include "base/host.h"
#include "gofer/fs/list.h"
#include "gofer/fs/requests.h"
#include "gofer/fs/rules.h"

// Leaves room for one more listing, and for saying that the remaining items were left out.
#define REPLY_GOAL (WIRE_MAX_BODY - 8 * TREE_LIST_BATCH)

struct item {
	bool is_folder, is_brief;
	struct object object;
};

static bool add_item(struct fs_gofer *gofer, const struct item *item, struct wire_request *request)
{
	if (request->reply.length > REPLY_GOAL || rules_hide_target(item->object.name) ||
	    (!item->is_folder && gofer->transport != WIRE_SOCKET))
		return false;
	SCOPED_FOUND struct found found = NOT_FOUND;
	if (rules_find(gofer, &item->object, item->is_folder ? TO_LIST : TO_OPEN, &found) < 0 ||
	    (found.attributes.mode & S_IFMT) != (item->is_folder ? S_IFDIR : S_IFREG))
		return false;
	buffer_add_u8(&request->reply, 1);
	buffer_add(&request->reply, &found.attributes, sizeof found.attributes);
	if (item->is_folder)
		return list_small_folder(gofer, &found, item->is_brief, &request->reply);
	int fd = tree_open_found(gofer, &found, O_RDONLY | O_NONBLOCK);
	if (fd >= 0)
		request->bundle.fds[request->bundle.count++] = fd;
	return fd >= 0;
}

int serve_ahead(struct fs_gofer *gofer, struct wire_request *request)
{
	struct item items[FS_MAX_AHEAD];
	size_t count = 0;
	for (; request->body.left && !request->body.failed && count < FS_MAX_AHEAD; count++) {
		uint8_t kind = cursor_u8(&request->body);
		items[count] =
			(struct item){kind != FS_AHEAD_FILE, .is_brief = kind == FS_AHEAD_BRIEF_FOLDER};
		items[count].object.name = name_read(gofer, &request->body);
	}
	if (!cursor_finished(&request->body))
		return -EPROTO;
	for (size_t i = 0; i < count; i++) {
		size_t start = request->reply.length;
		if (add_item(gofer, &items[i], request))
			continue;
		buffer_truncate(&request->reply, start);
		buffer_add_u8(&request->reply, 0);
	}
	return 0;
}

static int stat_entry(struct file_name folder, const struct found *found, const char *leaf,
		      struct fs_attributes *out)
{
	if (!layer_is_in_use(folder.root))
		return tree_stat(found->fd, leaf, out);
	SCOPED_MEM char *path = name_join(folder.path, leaf);
	if (!path)
		return -ENOMEM;
	pthread_rwlock_rdlock(&folder.root->gofer->names);
	int error = layer_stat((struct file_name){folder.root, path}, out);
	pthread_rwlock_unlock(&folder.root->gofer->names);
	return error;
}

int serve_stat_entries(struct fs_gofer *gofer, struct wire_request *request)
{
	struct object folder = {.name = name_read(gofer, &request->body)};
	struct cursor leaves = request->body;
	for (size_t count = 0; request->body.left && !request->body.failed; count++) {
		const char *leaf = name_read_path(&request->body);
		request->body.failed |= count == FS_MAX_ENTRIES || !*leaf || strchr(leaf, '/');
	}
	if (!cursor_finished(&request->body))
		return -EPROTO;

	SCOPED_FOUND struct found found = NOT_FOUND;
	int error = rules_find(gofer, &folder, TO_LOOK, &found);
	if (error || !S_ISDIR(found.attributes.mode))
		return error ? error : -ENOTDIR;
	while (leaves.left) {
		struct fs_attributes attributes;
		error = stat_entry(folder.name, &found, cursor_string(&leaves), &attributes);
		buffer_add_u32(&request->reply, (uint32_t)-error);
		if (!error)
			buffer_add(&request->reply, &attributes, sizeof attributes);
	}
	return 0;
}
