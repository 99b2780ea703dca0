// What the host has at a clean path, and where a symlink's text leads. The host follows no symlink for us.
// Whatever cannot be seen counts as absent, so the only error of the functions that add something is -ENOMEM.
// A want of descriptors shows only in guards->shortages.
#pragma once

#include "gofer/fs/git/names.h"
#include "gofer/fs/guard/guards.h"
#include "gofer/fs/tree.h"

// As guards->open.
MUST_CHECK int look_open(const struct guards *guards, const char *path, int flags);
// Its S_IFMT bits, or 0.
mode_t look_type(const struct guards *guards, const char *path);
// False unless it is a symlink.
MUST_CHECK bool look_link(const struct guards *guards, const char *path, struct link_target *out);
// Adds the bytes of a regular file of at most that size.
MUST_CHECK int look_file(const struct guards *guards, const char *path, size_t limit, struct buffer *out);
// What a regular file there would be to git, unless files.unprotect covers it.
enum git_role look_git_role(const struct guards *guards, const char *path);
// A negative errno ends the listing, and is its result.
typedef int look_visitor(void *context, const char *folder, const char *leaf, mode_t type);
// Gives 1 if the folder is there but cannot be listed.
MUST_CHECK int look_folder(const struct guards *guards, const char *path, look_visitor *visit, void *context);

struct route {
	struct strings spellings; // of the end: as written, then after each symlink on the way is replaced
	struct strings links;     // those symlinks
	struct strings turns;     // the folders that the text enters and leaves again by ".."
	bool is_lost;             // it is a loop, or leads through /proc, which differs for each process
};

void route_free(struct route *route);
#define SCOPED_ROUTE __attribute__((cleanup(route_free)))

// `folder` has no symlink in it, and `out` starts zeroed.
MUST_CHECK int route_find(const struct guards *guards, const char *folder, const char *text,
			  struct route *out);
// Whether the text has a ".." after a name. After a symlink, that does not lead where it seems to.
bool route_has_turn(const char *text);

static inline const char *route_end(const struct route *route)
{
	return route->spellings.items[route->spellings.count - 1];
}

// Guards the end of a route and the symlinks on it, unless it is or holds `folder`. Gives 1 if that is news.
MUST_CHECK int route_guard(struct guards *guards, const char *folder, const struct route *route,
			   enum guard_source source);
