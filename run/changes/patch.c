#include "run/changes/patch.h"

#include <fcntl.h>
#include <git2.h>
#include <string.h>

#include "base/alloc.h"
#include "run/changes/content.h"
#include "run/changes/disk.h"

#define MAX_FILE_SIZE (256 * MIB)

// A file before or after. A mode of 0 is no file.
struct side {
	unsigned mode;
	struct buffer bytes;
};

static unsigned git_mode(uint32_t mode)
{
	if (S_ISREG(mode))
		return mode & S_IXUSR ? GIT_FILEMODE_BLOB_EXECUTABLE : GIT_FILEMODE_BLOB;
	return S_ISLNK(mode) ? GIT_FILEMODE_LINK : 0;
}

bool patch_can_show(const struct change *change)
{
	return git_mode(change->current.mode) || git_mode(change->after.mode);
}

static bool needs_escape(uint8_t byte)
{
	return byte < ' ' || byte > '~' || byte == '"' || byte == '\\';
}

// As git quotes a name, which leaves only printable ASCII.
static void add_name(struct buffer *out, const char *start, const char *prefix, const char *name)
{
	bool is_quoted = false;
	for (const char *at = name; *at; at++)
		is_quoted |= needs_escape((uint8_t)*at) || *at == ' ';
	buffer_printf(out, "%s%s%s", start, is_quoted ? "\"" : "", prefix);
	for (; *name; name++)
		buffer_printf(out, needs_escape((uint8_t)*name) ? "\\%03o" : "%c", (uint8_t)*name);
	buffer_add_text(out, is_quoted ? "\"" : "");
}

static void add_first_line(struct buffer *out, const char *old_name, const char *new_name)
{
	add_name(out, "diff --git ", "a/", old_name);
	add_name(out, " ", "b/", new_name);
	buffer_add_text(out, "\n");
}

static void add_hash(struct buffer *out, const char *start, const struct side *side)
{
	git_oid hash = {0};
	out->failed |= side->mode && git_odb_hash(&hash, buffer_text(&side->bytes), side->bytes.length,
						  GIT_OBJECT_BLOB) < 0;
	buffer_printf(out, "%s%s", start, git_oid_tostr_s(&hash));
}

static void add_header(struct buffer *out, const char *name, const struct side *old, const struct side *new,
		       bool has_lines)
{
	add_first_line(out, name, name);
	if (!old->mode || !new->mode)
		buffer_printf(out, "%s file mode %o\n", old->mode ? "deleted" : "new", old->mode | new->mode);
	else if (old->mode != new->mode)
		buffer_printf(out, "old mode %o\nnew mode %o\n", old->mode, new->mode);
	if (old->mode && new->mode && buffer_equal(&old->bytes, &new->bytes))
		return;
	add_hash(out, "index ", old);
	add_hash(out, "..", new);
	if (old->mode == new->mode)
		buffer_printf(out, " %o", old->mode);
	if (has_lines) {
		add_name(out, "\n--- ", old->mode ? "a/" : "", old->mode ? name : "/dev/null");
		add_name(out, "\n+++ ", new->mode ? "b/" : "", new->mode ? name : "/dev/null");
	}
	buffer_add_text(out, "\n");
}

// Takes the body from libgit2's text, whose own header knows neither the name nor the modes.
static int add_body(const struct side *old, const struct side *new, bool encodes_binary, struct patch *out)
{
	git_diff_options options;
	git_diff_options_init(&options, GIT_DIFF_OPTIONS_VERSION);
	options.flags = encodes_binary ? GIT_DIFF_SHOW_BINARY : 0;
	git_patch *patch = NULL;
	git_buf text = {0};
	size_t insertions = 0, deletions = 0;
	bool has_failed =
		git_patch_from_buffers(&patch, buffer_text(&old->bytes), old->bytes.length, "x",
				       buffer_text(&new->bytes), new->bytes.length, "x", &options) < 0 ||
		git_patch_to_buf(&text, patch) < 0 ||
		git_patch_line_stats(NULL, &insertions, &deletions, patch) < 0;
	out->is_binary = !has_failed && (git_patch_get_delta(patch)->flags & GIT_DIFF_FLAG_BINARY);
	const char *opening = out->is_binary ? "\nGIT binary patch\n" : "\n@@ ";
	const char *body = has_failed || !text.ptr ? NULL : strstr(text.ptr, opening);
	if (body)
		buffer_add(&out->body, body + 1, text.size - (size_t)(body + 1 - text.ptr));
	else if (out->is_binary)
		buffer_printf(&out->body, "Binary file of %zu bytes, was %zu\n", new->bytes.length,
			      old->bytes.length);
	out->insertions += insertions;
	out->deletions += deletions;
	git_buf_dispose(&text);
	git_patch_free(patch);
	return has_failed ? -ENOMEM : 0;
}

static int add_difference(const char *name, const struct side *old, const struct side *new,
			  bool encodes_binary, struct patch *out)
{
	bool is_same = buffer_equal(&old->bytes, &new->bytes);
	if (is_same && old->mode == new->mode)
		return 0;
	int error = is_same ? 0 : add_body(old, new, encodes_binary, out);
	add_header(&out->header, name, old, new, !is_same && !out->is_binary);
	return error;
}

static int add_sides(const char *name, const struct side *old, const struct side *new, bool encodes_binary,
		     struct patch *out)
{
	if (!old->mode || !new->mode || (old->mode == GIT_FILEMODE_LINK) == (new->mode == GIT_FILEMODE_LINK))
		return add_difference(name, old, new, encodes_binary, out);
	// To git, a file that becomes a symlink is removed and added.
	const struct side nothing = {0};
	SCOPED_PATCH struct patch addition = {0};
	if (add_difference(name, old, &nothing, encodes_binary, out) < 0 ||
	    add_difference(name, &nothing, new, encodes_binary, &addition) < 0)
		return -ENOMEM;
	buffer_add(&out->body, addition.header.data, addition.header.length);
	buffer_add(&out->body, buffer_text(&addition.body), addition.body.length);
	out->body.failed |= addition.header.failed || addition.body.failed;
	out->insertions += addition.insertions;
	return 0;
}

int patch_make(const struct change_set *set, const struct change *change, bool encodes_binary,
	       struct patch *out)
{
	struct side old = {.mode = git_mode(change->current.mode)},
		    new = {.mode = git_mode(change->after.mode)};
	int error = old.mode ? disk_read(AT_FDCWD, change->path, MAX_FILE_SIZE, &old.bytes) : 0;
	if (error == 0 && new.mode)
		error = content_load(set, change, MAX_FILE_SIZE, &new.bytes);
	out->is_unread = error < 0;
	error = out->is_unread ? 0 : add_sides(change_name(change), &old, &new, encodes_binary, out);
	buffer_free(&old.bytes);
	buffer_free(&new.bytes);
	return out->header.failed || out->body.failed ? -ENOMEM : error;
}

void patch_of_move(const struct change *from, const struct change *to, struct patch *out)
{
	add_first_line(&out->header, change_name(from), change_name(to));
	add_name(&out->header, "similarity index 100%\nrename from ", "", change_name(from));
	add_name(&out->header, "\nrename to ", "", change_name(to));
	buffer_add_text(&out->header, "\n");
}

void patch_free(struct patch *patch)
{
	buffer_free(&patch->header);
	buffer_free(&patch->body);
}
