#include "gofer/fs/layer/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/host.h"
#include "gofer/fs/layer/layer.h"

static void add_head(const struct root *root, enum record_kind kind, const char *path)
{
	struct fs_gofer *gofer = root->gofer;
	buffer_add_u8(&gofer->journal.records, (uint8_t)kind);
	buffer_add_u32(&gofer->journal.records, (uint32_t)(root - gofer->roots));
	buffer_add_string(&gofer->journal.records, path);
}

// Gives where the rest of the record goes.
static struct buffer *begin_record(const struct root *root, enum record_kind kind, const char *path)
{
	struct buffer *records = &root->gofer->journal.records;
	if (!records->length) {
		buffer_add_u32(records, 0); // for the transaction's length
		if (!root->layer->is_announced) {
			add_head(root, RECORD_GRANT, root->grant->path);
			buffer_add_u8(records, root->grant->is_folder);
			buffer_add_u8(records, root_is_staged(root));
		}
	}
	add_head(root, kind, path);
	return records;
}

void journal_seen(const struct root *root, const char *path, const struct host_stamp *stamp)
{
	buffer_add(begin_record(root, RECORD_SEEN, path), stamp, sizeof *stamp);
}

void journal_set(const struct root *root, const char *path, enum entry_kind kind, uint64_t object,
		 const char *origin)
{
	struct buffer *records = begin_record(root, RECORD_SET, path);
	buffer_add_u8(records, (uint8_t)kind);
	buffer_add_u64(records, object);
	buffer_add_string(records, origin ? origin : "");
}

void journal_drop(const struct root *root, const char *path)
{
	begin_record(root, RECORD_DROP, path);
}

void journal_swap(const struct root *root, const char *path, const char *other_path)
{
	buffer_add_string(begin_record(root, RECORD_SWAP, path), other_path);
}

static int append(struct journal *journal, const struct buffer *bytes)
{
	if (bytes->failed)
		return -ENOMEM;
	if (journal->size + bytes->length > CHANGES_MAX_JOURNAL)
		return -ENOSPC;
	long written = host_result(pwrite(journal->fd, bytes->data, bytes->length, (off_t)journal->size));
	if (written == (long)bytes->length) {
		journal->size += bytes->length;
		return 0;
	}
	// A shorter transaction must not be followed by the remains of this one.
	if (ftruncate(journal->fd, (off_t)journal->size) != 0)
		journal->size = CHANGES_MAX_JOURNAL;
	return written < 0 ? (int)written : -ENOSPC;
}

static int prepare(struct journal *journal, int folder)
{
	if (journal->size)
		return 0;
	if (journal->fd < 0)
		journal->fd = folder < 0 ? -EROFS
					 : tree_open(folder, CHANGES_JOURNAL, O_WRONLY | O_CREAT | O_EXCL,
						     S_IRUSR | S_IWUSR);
	if (journal->fd < 0)
		return journal->fd;
	SCOPED_BUFFER struct buffer header = {0};
	buffer_add_text(&header, CHANGES_MAGIC);
	buffer_add_u32(&header, CHANGES_VERSION);
	return append(journal, &header);
}

int journal_commit(const struct root *root)
{
	struct fs_gofer *gofer = root->gofer;
	struct journal *journal = &gofer->journal;
	int error = journal->records.failed ? -ENOMEM : 0;
	if (!error && (!root_is_staged(root) || gofer->policy->keeps_staged)) {
		uint32_t length = (uint32_t)(journal->records.length - sizeof length);
		memcpy(journal->records.data, &length, sizeof length);
		error = prepare(journal, gofer->store.folder);
		if (!error)
			error = append(journal, &journal->records);
	}
	root->layer->is_announced |= !error;
	buffer_reset(&journal->records);
	return error;
}

void journal_close(struct journal *journal)
{
	host_close(&journal->fd);
	buffer_free(&journal->records);
}
