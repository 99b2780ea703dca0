// Writes the change folder's journal (format.h). Records gather until they are committed as one transaction.
// Those of a grant whose changes will be dropped are never written.
#pragma once

#include "base/buffer.h"
#include "gofer/fs/layer/format.h"

struct fs_gofer;
struct root;

struct journal {
	int fd; // -1 until the first transaction
	uint64_t size;
	struct buffer records;
};

void journal_seen(const struct root *root, const char *path, const struct host_stamp *stamp);
// `origin` may be NULL.
void journal_set(const struct root *root, const char *path, enum entry_kind kind, uint64_t object,
		 const char *origin);
void journal_drop(const struct root *root, const char *path);
void journal_swap(const struct root *root, const char *path, const char *other_path);
// On failure the journal is as it was, and the records are gone.
MUST_CHECK int journal_commit(const struct root *root);

void journal_close(struct journal *journal);
