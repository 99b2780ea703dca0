#include "gofer/fs/guard/look.h"

#include <errno.h>
#include <fcntl.h>

#include "base/alloc.h"
#include "base/host.h"
#include "policy/file_rules.h"
#include "policy/path.h"

#define MAX_LINKS 40

static int note_shortage(const struct guards *guards, int result)
{
	if (result == -EMFILE || result == -ENFILE || result == -ENOMEM)
		((struct guards *)guards)->shortages++;
	return result;
}

int look_open(const struct guards *guards, const char *path, int flags)
{
	return note_shortage(guards, guards->open(guards, path, flags));
}

mode_t look_type(const struct guards *guards, const char *path)
{
	SCOPED_FD int fd = look_open(guards, path, O_PATH);
	struct fs_attributes file;
	return fd < 0 || tree_stat(fd, "", &file) < 0 ? 0 : file.mode & S_IFMT;
}

bool look_link(const struct guards *guards, const char *path, struct link_target *out)
{
	SCOPED_FD int fd = look_open(guards, path, O_PATH);
	return fd >= 0 && tree_link_target(fd, out) == 0;
}

int look_file(const struct guards *guards, const char *path, size_t limit, struct buffer *out)
{
	SCOPED_FD int found = look_open(guards, path, O_PATH);
	struct fs_attributes file;
	if (found < 0 || tree_stat(found, "", &file) < 0 || !S_ISREG(file.mode) || file.size > limit)
		return 0;
	SCOPED_FD int fd =
		note_shortage(guards, (int)host_result(open(tree_path_of(found).text, O_RDONLY | O_CLOEXEC)));
	size_t length = out->length;
	void *room = fd < 0 ? NULL : buffer_extend(out, file.size);
	if (room && host_read_all(fd, room, file.size) < 0)
		buffer_truncate(out, length);
	return out->failed ? -ENOMEM : 0;
}

static bool has_markers(void *guards, const char *path, size_t length)
{
	unsigned markers = 0;
	for (unsigned i = 0; i < GIT_MARKER_COUNT; i++) {
		SCOPED_MEM char *marker = mem_printf("%.*s/%s", (int)length, path, git_marker_names[i]);
		markers |= !marker || look_type(guards, marker) ? 1U << i : 0;
	}
	return git_markers_suffice(markers);
}

enum git_role look_git_role(const struct guards *guards, const char *path)
{
	enum git_role role = git_name_of(path, S_IFREG, has_markers, (void *)guards).role;
	return role && file_rules_unprotect(guards->policy, path, false) ? GIT_PLAIN : role;
}

struct listing {
	const char *path;
	look_visitor *visit;
	void *context;
	int error; // the visitor's
};

static int visit_entry(void *context, int folder, const struct dirent64 *entry)
{
	struct listing *listing = context;
	struct fs_attributes file = {.mode = DTTOIF(entry->d_type)};
	if (file.mode || tree_stat(folder, entry->d_name, &file) == 0)
		listing->error =
			listing->visit(listing->context, listing->path, entry->d_name, file.mode & S_IFMT);
	return listing->error;
}

int look_folder(const struct guards *guards, const char *path, look_visitor *visit, void *context)
{
	SCOPED_FD int folder = look_open(guards, path, O_RDONLY | O_DIRECTORY);
	struct listing listing = {path, visit, context, 0};
	int more = folder < 0 ? folder : 1;
	while (more > 0)
		more = tree_list_some(folder, visit_entry, &listing);
	return listing.error ? listing.error : more && more != -ENOENT && more != -ENOTDIR && more != -ELOOP;
}

void route_free(struct route *route)
{
	strings_free(&route->spellings);
	strings_free(&route->links);
	strings_free(&route->turns);
}

static bool is_dots(const char *part, size_t count)
{
	return strspn(part, ".") == count && strcspn(part, "/") == count;
}

bool route_has_turn(const char *text)
{
	bool has_name = false;
	for (; *(text += strspn(text, "/")); text += strcspn(text, "/")) {
		if (has_name && is_dots(text, 2))
			return true;
		has_name |= !is_dots(text, 1) && !is_dots(text, 2);
	}
	return false;
}

// Walks from `folder` to the first symlink, which it adds. Then it gives the text that remains in `next`.
static int walk_to_link(const struct guards *guards, const char *folder, const char *text,
			struct route *route, char **next)
{
	SCOPED_MEM char *reached = mem_strdup(*text == '/' ? "/" : folder);
	for (size_t names = 0; reached && *(text += strspn(text, "/"));) {
		bool climbs = is_dots(text, 2), stays = is_dots(text, 1);
		if (climbs && names && strings_add(&route->turns, reached) < 0)
			return -ENOMEM;
		names = climbs ? names - (names > 0) : names + !stays;
		SCOPED_MEM char *part = mem_strndup(text, strcspn(text, "/")), *before = TAKE(reached);
		text += strcspn(text, "/");
		reached = part ? path_clean(before, part) : NULL;
		route->is_lost |= reached && path_below(reached, "/proc");
		struct link_target target;
		if (reached && !climbs && !stays && !route->is_lost && look_link(guards, reached, &target)) {
			*next = mem_printf("%s%s", target.text, text);
			return *next ? strings_add(&route->links, reached) : -ENOMEM;
		}
	}
	return reached ? 0 : -ENOMEM;
}

int route_find(const struct guards *guards, const char *folder, const char *text, struct route *out)
{
	SCOPED_MEM char *start = mem_strdup(folder), *rest = mem_strdup(text);
	while (start && rest) {
		SCOPED_MEM char *from = TAKE(start), *walked = TAKE(rest);
		int error = strings_adopt(&out->spellings, path_clean(from, walked));
		out->is_lost |= out->links.count > MAX_LINKS;
		if (!error && !out->is_lost)
			error = walk_to_link(guards, from, walked, out, &rest);
		if (error || !rest)
			return error;
		start = name_parent(out->links.items[out->links.count - 1]);
	}
	return -ENOMEM;
}

int route_guard(struct guards *guards, const char *folder, const struct route *route,
		enum guard_source source)
{
	const char *end = route_end(route);
	int error = 0;
	for (size_t i = 0; i < route->links.count && !error; i++)
		error = guards_add(guards, GUARD_HOP, route->links.items[i], "", source);
	for (size_t i = 0; i < route->turns.count && !error; i++)
		error = guards_add(guards, GUARD_PIN, route->turns.items[i], "", source);
	if (error || path_below(folder, end) || guards_have(guards, GUARD_TARGET, end, ""))
		return error;
	error = guards_add(guards, GUARD_TARGET, end, "", source);
	return error ? error : 1;
}
