#include "gofer/fs/layer/replay.h"

#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "gofer/fs/name.h"

#define MAX_GRANTS 4096

struct stamped_path {
	struct hash_node by_path;
	struct host_stamp stamp;
	char path[];
};

static struct stamped_path *find_stamp(const struct replayed_grant *grant, const char *path)
{
	hash_for_each_match(known, &grant->stamps, hash_bytes(path, strlen(path), 0), struct stamped_path,
			    by_path) {
		if (strcmp(known->path, path) == 0)
			return known;
	}
	return NULL;
}

const struct host_stamp *replay_stamp(const struct replayed_grant *grant, const char *path)
{
	const struct stamped_path *known = find_stamp(grant, path);
	return known ? &known->stamp : NULL;
}

static int replay_grant(struct cursor *record, uint32_t number, struct list *grants)
{
	const char *path = cursor_string(record);
	bool is_folder = cursor_u8(record), is_staged = cursor_u8(record);
	if (record->failed || number >= MAX_GRANTS || path[0] != '/' || !name_is_plain(path + 1))
		return -EPROTO;
	SCOPED_MEM char *copy = mem_strdup(path);
	struct replayed_grant *grant = copy ? mem_alloc(sizeof *grant) : NULL;
	if (!grant)
		return -ENOMEM;
	*grant = (struct replayed_grant){
		.number = number, .path = TAKE(copy), .is_folder = is_folder, .is_staged = is_staged};
	list_append(grants, &grant->node);
	return 0;
}

static int replay_seen(struct cursor *record, struct replayed_grant *grant, const char *path)
{
	struct stamped_path *known = find_stamp(grant, path);
	if (!known) {
		size_t length = strlen(path);
		known = mem_alloc(sizeof *known + length + 1);
		if (!known)
			return -ENOMEM;
		memcpy(known->path, path, length + 1);
		hash_insert(&grant->stamps, &known->by_path, hash_bytes(path, length, 0));
	}
	cursor_copy(record, &known->stamp, sizeof known->stamp);
	return 0;
}

static int replay_set(struct cursor *record, struct entry_tree *tree, const char *path)
{
	uint8_t kind = cursor_u8(record);
	uint64_t object = cursor_u64(record);
	const char *origin = name_read_path(record);
	bool has_object = kind == ENTRY_STORED || kind == ENTRY_MERGED;
	bool has_place = kind == ENTRY_KEPT || kind == ENTRY_MERGED;
	if (kind > ENTRY_MERGED || has_object != (object != 0) || (*origin && (!has_place || !*path)) ||
	    (kind == ENTRY_REMOVED && !*path))
		return -EPROTO;
	SCOPED_MEM char *copy = *origin ? mem_strdup(origin) : NULL;
	struct entry *entry = entry_obtain(tree, path);
	if (!entry || (*origin && !copy))
		return -ENOMEM;
	entry_set(tree, entry, kind, object, TAKE(copy));
	return 0;
}

static int replay_swap(struct cursor *record, struct entry_tree *tree, const char *path)
{
	const char *other_path = name_read_path(record);
	if (name_below(path, other_path) || name_below(other_path, path))
		return -EPROTO;
	struct entry *one = entry_obtain(tree, path), *other = entry_obtain(tree, other_path);
	if (!one || !other)
		return -ENOMEM;
	entry_swap(tree, one, other);
	return 0;
}

static struct replayed_grant *find_grant(const struct list *grants, uint32_t number)
{
	list_for_each(grant, grants, struct replayed_grant, node) {
		if (grant->number == number)
			return grant;
	}
	return NULL;
}

static int replay_record(struct cursor *record, struct list *grants)
{
	uint8_t kind = cursor_u8(record);
	uint32_t number = cursor_u32(record);
	struct replayed_grant *grant = find_grant(grants, number);
	if (kind == RECORD_GRANT)
		return grant ? -EPROTO : replay_grant(record, number, grants);
	const char *path = name_read_path(record);
	if (record->failed || !grant || (*path && !grant->is_folder))
		return -EPROTO;
	if (kind == RECORD_SEEN)
		return replay_seen(record, grant, path);
	if (kind == RECORD_SET)
		return replay_set(record, &grant->entries, path);
	if (kind == RECORD_SWAP)
		return replay_swap(record, &grant->entries, path);
	struct entry *entry = entry_find(&grant->entries, path);
	if (entry)
		entry_drop(&grant->entries, entry);
	return kind == RECORD_DROP ? 0 : -EPROTO;
}

int replay_journal(struct cursor journal, struct list *grants)
{
	if (!journal.left)
		return 0;
	const char *magic = cursor_take(&journal, strlen(CHANGES_MAGIC));
	uint32_t version = cursor_u32(&journal);
	if (journal.failed || memcmp(magic, CHANGES_MAGIC, strlen(CHANGES_MAGIC)) != 0)
		return -EPROTO;
	if (version != CHANGES_VERSION)
		return -EPROTONOSUPPORT;
	for (struct cursor records = cursor_blob(&journal); !journal.failed;
	     records = cursor_blob(&journal)) {
		while (records.left) {
			int error = replay_record(&records, grants);
			if (error || records.failed)
				return error ? error : -EPROTO;
		}
	}
	return 0;
}

void replay_free(struct list *grants)
{
	list_for_each_safe(grant, grants, struct replayed_grant, node) {
		hash_for_each_safe(known, &grant->stamps, struct stamped_path, by_path)
			mem_free(known);
		hash_free(&grant->stamps);
		entry_tree_free(&grant->entries);
		list_remove(&grant->node);
		mem_free(grant->path);
		mem_free(grant);
	}
}
