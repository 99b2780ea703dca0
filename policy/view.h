// The tree that a workload sees, which the Sentry is given to build. It names no host path.
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

enum view_kind {
	VIEW_GRANT,   // a host file or folder
	VIEW_SCRATCH, // a private, empty folder
	VIEW_SYMLINK,
	VIEW_TEXT,   // a made-up, read-only file
	VIEW_TRUST,  // the same, made by the net gofer
	VIEW_SOCKET, // leads to a socket of the host's
	VIEW_PROC,
	VIEW_SYS,
	VIEW_DEV,
	// These two change what is there already, if anything.
	VIEW_MASK, // an empty folder or the null device hides it
	VIEW_READ_ONLY,
};

struct view_entry {
	enum view_kind kind;
	const char *at;    // absolute, with no "." or ".."
	const char *text;  // a symlink's target or a made-up file's content; else empty
	uint32_t grant;    // its index in the file policy or in network.sockets, or its enum trust_file
	uint32_t mode;     // of a scratch folder
	uint32_t uid, gid; // of a container's scratch folder
	uint64_t size;     // the same; 0 for no bound of its own
	bool copies_up;    // the same: it starts with what it hides
	bool obeys_set_id;
	bool is_system; // a grant of the default view, which the user did not name
	bool is_home;   // the grant of --home
	bool is_folder;
	bool writable;
	bool noexec;
};

// Sorted by path, so a folder comes before what lies in it. No two entries have one path. Folders that lead
// to an entry are implied.
struct view {
	struct view_entry *entries;
	size_t count;
};

// The deepest entry at or above `path`, or NULL.
const struct view_entry *view_find(const struct view *view, const char *path);

// Whether an entry lies strictly below `path`, which makes that a folder.
bool view_leads_through(const struct view *view, const char *path);

// Adds a copy in its place, instead of any entry with the same path. 0 or -ENOMEM.
MUST_CHECK int view_put(struct view *view, const struct view_entry *entry);
// Removes the entries at and below `path`.
void view_remove_below(struct view *view, const char *path);
void view_encode(const struct view *view, struct buffer *out);
// 0, -EPROTO or -ENOMEM. The result owns its memory.
MUST_CHECK int view_decode(struct cursor *cursor, struct view *out);
void view_free(struct view *view);
