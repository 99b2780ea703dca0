#include "run/changes/git_summary.h"

#include <fcntl.h>
#include <string.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "base/json.h"
#include "policy/path.h"
#include "run/changes/content.h"
#include "run/changes/disk.h"

#define MAX_REF_SIZE KIB
#define MAX_PACKED_SIZE (16 * MIB)

// Where the refs of one git folder are being gathered: objects from escaped names to values.
struct refs {
	const struct change_set *set;
	const char *folder;
	bool is_after;
	json_t *values;
};

static bool read_file(const struct refs *refs, const char *name, uint64_t limit, struct buffer *out)
{
	SCOPED_MEM char *path = path_clean(refs->folder, name);
	const struct change *change = path && refs->is_after ? change_find(refs->set, path) : NULL;
	if (change)
		return S_ISREG(change->after.mode) && content_load(refs->set, change, limit, out) == 0;
	return path && disk_read(AT_FDCWD, path, limit, out) == 0;
}

static const char *first_line(struct buffer *text)
{
	buffer_truncate(text, strcspn(buffer_text(text), "\n"));
	return buffer_text(text);
}

// A loose ref beats a packed one.
static void read_loose(const struct refs *refs, const char *name)
{
	SCOPED_BUFFER struct buffer text = {0};
	if (read_file(refs, name, MAX_REF_SIZE, &text))
		json_object_set_new(refs->values, escaped(name).text, json_escaped(first_line(&text)));
}

static void read_packed(const struct refs *refs)
{
	SCOPED_BUFFER struct buffer text = {0};
	for (char *rest = read_file(refs, "packed-refs", MAX_PACKED_SIZE, &text) ? text.data : NULL; rest;) {
		const char *line = strsep(&rest, "\n");
		char *name = strstr(line, " refs/");
		if (!name || line[0] == '#')
			continue;
		*name++ = '\0';
		json_object_set_new(refs->values, escaped(name).text, json_escaped(line));
		if (!strstr(name, ".."))
			read_loose(refs, name);
	}
}

static void read_refs(const struct refs *refs, const struct change *first, const struct change *end)
{
	read_packed(refs);
	for (const struct change *change = first; change < end; change++) {
		const char *name = path_below(change->path, refs->folder);
		bool is_log = path_below(name, "logs") || strstr(name, "/logs/");
		if (!is_log &&
		    (path_below(name, "refs") || strstr(name, "/refs/") || strcmp(name, "HEAD") == 0))
			read_loose(refs, name);
	}
}

static json_t *moved_refs(const struct refs *old, const struct refs *new)
{
	json_t *names = json_copy(old->values);
	json_t *moved = json_object_update(names, new->values) == 0 ? json_array() : NULL;
	const char *name;
	json_t *value;
	json_object_foreach(names, name, value)
	{
		json_t *from = json_object_get(old->values, name), *to = json_object_get(new->values, name);
		if (!json_equal(from, to))
			json_array_append_new(
				moved, json_pack("{ss sO? sO?}", "name", name, "old", from, "new", to));
	}
	json_decref(names);
	return moved;
}

static json_t *summarize(const struct change_set *set, const struct change *first, const struct change *end)
{
	SCOPED_MEM char *folder = mem_strndup(first->path, first->git_folder_length);
	if (!folder)
		return NULL;
	struct refs old = {set, folder, false, json_object()}, new = {set, folder, true, json_object()};
	read_refs(&old, first, end);
	read_refs(&new, first, end);
	int files = 0;
	for (const struct change *change = first; change < end; change++)
		files += !S_ISDIR(change->after.mode ? change->after.mode : change->current.mode);
	const char *grant = first->grant->path;
	const char *name =
		path_below(folder, grant) && strcmp(folder, grant) != 0 ? path_below(folder, grant) : folder;
	json_t *summary = json_pack("{so so si so}", "grant", json_escaped(grant), "folder",
				    json_escaped(name), "files", files, "refs", moved_refs(&old, &new));
	json_decref(old.values);
	json_decref(new.values);
	return summary;
}

json_t *git_summary(const struct change_set *set)
{
	json_t *list = json_array();
	const struct change *last = set->changes + set->count;
	for (const struct change *first = set->changes, *end; first < last; first = end) {
		size_t length = first->git_folder_length;
		bool has_news = false;
		for (end = first; end < last && end->git_folder_length == length &&
				  strncmp(end->path, first->path, length) == 0;
		     end++)
			has_news |= is_summed_up(end);
		if (has_news && json_array_append_new(list, summarize(set, first, end)) < 0) {
			json_decref(list);
			return NULL;
		}
	}
	return list;
}
