// What the cache (cache.h) keeps of one host file, and how long that stays true. Everything that reads or
// changes it holds its lock, across the calls that this takes.
#pragma once

#include "sentry/fs/gofer/cache/cache.h"
#include "sentry/fs/gofer/cache/pages.h"
#include "sentry/fs/gofer/host_file.h"

// Bytes that were read ahead. They are the host's, whatever has been stored in the pages.
struct window {
	char *data;
	struct range range;
	bool reaches_end;
	bool is_doubtful; // the file may have changed since, with no change of its times
};

struct content {
	struct hash_node by_identity;
	uint64_t device, inode;
	unsigned file_count;
	struct fiber_mutex lock;
	struct list_node idle; // while it is neither locked nor mapped
	size_t cost;           // as last counted

	// The host's file, when last seen.
	off_t size;
	struct fs_time modified, changed;
	bool is_recent, was_changed_by_us;
	nanos asked_at, answered_at;

	struct window window;

	struct pages *pages; // NULL if none
	size_t pages_cost;
	struct list pagers;      // while there are any, the pages stay
	bool pages_are_stale;    // the host has changed the file
	bool pages_are_doubtful; // as a window can be
	bool pages_end_with_use; // a change by the host could hide behind one of ours
	int write_back_error;    // not yet reported
	struct list_node tended; // while a mapping is shared
	nanos tended_at;         // when it is next due
};

// These two sleep. The caller holds a reference to a host file that has this content.
struct content *content_lock(struct content *content);
void content_unlock(struct content **locked);
#define SCOPED_CONTENT_LOCK __attribute__((cleanup(content_unlock)))

static inline bool content_is_mapped(const struct content *content)
{
	return !list_is_empty(&content->pagers);
}

// With one more in its `file_count`; NULL if there is no memory.
MUST_CHECK struct content *content_obtain(const struct fs_attributes *host);
void content_drop_window(struct content *content);
void content_drop_pages(struct content *content);
// Counts the pages afresh, and drops what is idle to make room. -ENOMEM if too much is mapped.
MUST_CHECK int content_count_pages(struct content *content);

// Takes note of what a reply says of the file. `is_ours` if the call was one that changes it.
void content_take_state(struct content *content, const struct fs_state *state, nanos asked_at, bool is_ours);
// Whether the state is young enough, and nothing that the file's node has learnt speaks against it.
bool content_is_believed(const struct host_file *file);

// An FS_IO call, of which the content and the file's node take note. Gives its result. Sleeps.
MUST_CHECK long content_call(struct host_file *file, struct fs_io *io, const void *data);
// One that reads, into `*out`, which the caller frees. `meanwhile` may be NULL.
MUST_CHECK long content_fetch(struct host_file *file, struct range range, struct wire_meanwhile *meanwhile,
			      struct buffer *out);
// One that only asks for the state.
MUST_CHECK int content_look(struct host_file *file);
