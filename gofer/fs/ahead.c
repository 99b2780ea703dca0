// The requests that fetch what the workload is expected to want next. It has asked for none of it, so what
// is denied or fails is left out without a report.
#include <errno.h>
#include <fcntl.h>

#include "base/alloc.h"
#include "base/host.h"
#include "base/second.h"
#include "gofer/fs/list.h"
#include "gofer/fs/requests.h"
#include "gofer/fs/rules.h"

// Leaves room for one more listing, and for saying that the remaining items were left out.
#define REPLY_GOAL (WIRE_MAX_BODY - 8 * TREE_LIST_BATCH)

// Waking a second thread costs about as much as two items.
#define FEWEST_TO_SHARE 8

struct item {
	bool is_folder, is_brief;
	struct object object;
	// What was fetched: a part of one share's answers, which is empty if it is left out, and a file.
	const struct buffer *answers;
	size_t start, end;
	int fd;
};

struct batch {
	struct fs_gofer *gofer;
	struct item items[FS_MAX_AHEAD];
	size_t count;
	atomic_size_t next; // that no thread has taken
};

struct share {
	struct batch *batch;
	struct buffer answers;
};

static bool fetch_item(struct fs_gofer *gofer, struct item *item, struct buffer *answers)
{
	if (answers->length > REPLY_GOAL || rules_hide_target(item->object.name) ||
	    (!item->is_folder && gofer->transport != WIRE_SOCKET))
		return false;
	SCOPED_FOUND struct found found = NOT_FOUND;
	if (rules_find(gofer, &item->object, item->is_folder ? TO_LIST : TO_OPEN, &found) < 0 ||
	    (found.attributes.mode & S_IFMT) != (item->is_folder ? S_IFDIR : S_IFREG))
		return false;
	buffer_add(answers, &found.attributes, sizeof found.attributes);
	if (item->is_folder)
		return list_small_folder(gofer, &found, item->is_brief, answers);
	item->fd = tree_open_found(gofer, &found, O_RDONLY | O_NONBLOCK);
	return item->fd >= 0;
}

static void fetch_share(void *argument)
{
	struct share *share = argument;
	struct batch *batch = share->batch;
	for (size_t i; (i = batch->next++) < batch->count;) {
		struct item *item = &batch->items[i];
		item->answers = &share->answers;
		item->start = share->answers.length;
		if (!fetch_item(batch->gofer, item, &share->answers))
			buffer_truncate(&share->answers, item->start);
		item->end = share->answers.length;
	}
}

static void add_item(struct item *item, struct wire_request *request)
{
	size_t size = item->end - item->start;
	bool is_added = size && !item->answers->failed &&
			request->reply.length + size <= WIRE_MAX_BODY - FS_MAX_AHEAD;
	buffer_add_u8(&request->reply, is_added);
	if (is_added)
		buffer_add(&request->reply, item->answers->data + item->start, size);
	if (is_added && !item->is_folder)
		request->bundle.fds[request->bundle.count++] = take_fd(&item->fd);
	host_close(&item->fd);
}

int serve_ahead(struct fs_gofer *gofer, struct wire_request *request)
{
	int spare_cpu = (int32_t)cursor_u32(&request->body);
	struct batch batch = {.gofer = gofer};
	while (request->body.left && !request->body.failed && batch.count < FS_MAX_AHEAD) {
		uint8_t kind = cursor_u8(&request->body);
		struct item *item = &batch.items[batch.count++];
		*item = (struct item){kind != FS_AHEAD_FILE, kind == FS_AHEAD_BRIEF_FOLDER, .fd = -1};
		item->object.name = name_read(gofer, &request->body);
	}
	if (!cursor_finished(&request->body))
		return -EPROTO;

	struct share own = {.batch = &batch}, other = {.batch = &batch};
	bool is_shared = spare_cpu >= 0 && batch.count >= FEWEST_TO_SHARE &&
			 second_ask(spare_cpu, fetch_share, &other);
	fetch_share(&own);
	if (is_shared)
		second_dismiss();
	for (size_t i = 0; i < batch.count; i++)
		add_item(&batch.items[i], request);
	buffer_free(&own.answers);
	buffer_free(&other.answers);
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
