// Reads a change folder's journal, which may be hostile. Every path that comes out is plain (it has no empty,
// "." or ".." part), but the objects that entries name may be missing, or be any kind of file.
#pragma once

#include "base/cursor.h"
#include "gofer/fs/layer/entries.h"

struct replayed_grant {
	uint32_t number;
	char *path; // on the host: absolute and clean
	bool is_folder, is_staged;
	struct entry_tree entries;
	struct hash_table stamps;
	struct list_node node;
};

// Adds a struct replayed_grant to `grants` for each grant that has records. -EPROTO if the journal is
// damaged, -EPROTONOSUPPORT for another version, or -ENOMEM; `grants` must be freed then too.
MUST_CHECK int replay_journal(struct cursor journal, struct list *grants);
// What the host had at a path of its own, or NULL if the journal does not say.
const struct host_stamp *replay_stamp(const struct replayed_grant *grant, const char *path);
void replay_free(struct list *grants);
