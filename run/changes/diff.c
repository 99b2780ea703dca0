#include "run/changes/diff.h"

#include <git2.h>
#include <stdio.h>
#include <string.h>

#include "base/escape.h"
#include "base/host.h"
#include "base/json.h"
#include "run/changes/git_summary.h"
#include "run/changes/patch.h"

#define BOLD "\033[1m"
#define RED "\033[31m"
#define GREEN "\033[32m"
#define YELLOW "\033[33m"
#define CYAN "\033[36m"
#define PLAIN "\033[m"

struct printer {
	struct change_set *set;
	const struct diff_options *options;
	const struct replayed_grant *grant; // the one last announced
	json_t *list;
	size_t files, insertions, deletions;
};

typedef int change_printer(struct printer *printer, struct change *change);

// Tabs and backslashes are harmless, and too common in code to be escaped.
static void print_safely(const char *text, size_t length)
{
	SCOPED_BUFFER struct buffer safe = {0};
	for (size_t start = 0, end = 0; start < length; start = ++end) {
		while (end < length && text[end] != '\t' && text[end] != '\\')
			end++;
		escape_add(&safe, text + start, end - start);
		buffer_add(&safe, text + end, end < length);
	}
	fputs(buffer_text(&safe), stdout);
}

static const char *colour_of(char first)
{
	return first == '+' ? GREEN : first == '-' ? RED : first == '@' ? CYAN : first == '#' ? YELLOW : "";
}

// Without a colour, each line's first character chooses one.
static void print_lines(const struct printer *printer, const struct buffer *text, const char *colour,
			bool as_remark)
{
	for (const char *line = buffer_text(text), *last = line + text->length, *end; line < last;
	     line = end + 1) {
		end = memchr(line, '\n', (size_t)(last - line));
		end = end ? end : last;
		const char *chosen = !printer->options->has_colour ? "" : colour ? colour : colour_of(*line);
		printf("%s%s", chosen, as_remark ? "#   " : "");
		if (printer->options->is_terminal || as_remark)
			print_safely(line, (size_t)(end - line));
		else
			fwrite(line, 1, (size_t)(end - line), stdout);
		printf("%s\n", *chosen ? PLAIN : "");
	}
}

static void print_remark(const struct printer *printer, const char *start, const char *name, const char *end)
{
	SCOPED_BUFFER struct buffer line = {0};
	buffer_printf(&line, "%s%s", printer->options->form == DIFF_PATCH ? "# " : "", start);
	escape_add(&line, name, strlen(name));
	buffer_add_text(&line, end);
	print_lines(printer, &line, YELLOW, false);
}

static void announce_grant(struct printer *printer, const struct change *change)
{
	if (printer->grant != change->grant)
		print_remark(printer, "in ", change->grant->path, ":");
	printer->grant = change->grant;
}

static const char *status_of(const struct change *change)
{
	return !change->after.mode ? "deleted" : change->current.mode ? "modified" : "added";
}

static const char *type_of(const struct change *change)
{
	uint32_t mode = change->after.mode ? change->after.mode : change->current.mode;
	return S_ISDIR(mode) ? "folder" : S_ISLNK(mode) ? "symlink" : "file";
}

// A folder that comes or goes with what is in it needs no mention, nor does a new time alone.
static bool is_worth_telling(const struct printer *printer, const struct change *change,
			     const struct patch *patch)
{
	const struct change *next = change + 1;
	bool has_content = next < printer->set->changes + printer->set->count &&
			   change_parent(printer->set, next) == change;
	bool keeps_kind = (change->after.mode & S_IFMT) == (change->current.mode & S_IFMT);
	if (change->is_conflict || patch->is_unread || patch->header.length)
		return true;
	return keeps_kind ? change->after.mode != change->current.mode : !has_content;
}

// The removal of the host's file that this change only moves, or NULL.
static struct change *moved_from(const struct change_set *set, const struct change *change)
{
	struct change *from = change->origin && !change->object ? change_find(set, change->origin) : NULL;
	bool is_plain_move =
		from && !from->after.mode && !change->current.mode && change->first_name == change;
	return is_plain_move && !from->is_protected && !change->is_protected && !from->is_conflict &&
			       !from->git_folder_length && !change->git_folder_length
		       ? from
		       : NULL;
}

static int print_patch(struct printer *printer, struct change *change)
{
	// `git apply` refuses a path in a git folder, so such a patch is only shown.
	bool as_remark = change->git_folder_length;
	const struct change *from = moved_from(printer->set, change);
	SCOPED_PATCH struct patch patch = {0};
	if (from)
		patch_of_move(from, change, &patch);
	else if (patch_can_show(change) &&
		 patch_make(printer->set, change, !printer->options->is_terminal && !as_remark, &patch) < 0)
		return -ENOMEM;
	if (!is_worth_telling(printer, change, &patch))
		return 0;
	announce_grant(printer, change);
	const char *name = change_name(change);
	if (change->is_protected)
		print_remark(printer, "protected, lands only when named: ", name, "");
	if (change->is_conflict)
		print_remark(printer, "conflict, the host has changed it: ", name, "");
	char detail[80];
	snprintf(detail, sizeof(detail), " (%s %s, mode %o)", status_of(change), type_of(change),
		 (change->after.mode ? change->after.mode : change->current.mode) & ALLPERMS);
	if (!patch.header.length)
		print_remark(printer,
			     patch.is_unread ? "too large or not readable: " : "not in the patch: ", name,
			     detail);
	print_lines(printer, &patch.header, BOLD, as_remark);
	print_lines(printer, &patch.body, patch.is_binary ? "" : NULL, as_remark);
	return 0;
}

static json_t *json_mode(uint32_t mode)
{
	return mode ? json_sprintf("%04o", mode & ALLPERMS) : json_null();
}

static json_t *describe(const struct change *change, const struct patch *patch)
{
	const char *grant = change->grant->path, *name = change_name(change);
	return json_pack("{so so ss ss sb sb so so sb sI sI}", "grant", json_escaped(grant), "path",
			 json_escaped(name), "status", status_of(change), "type", type_of(change),
			 "protected", change->is_protected, "conflict", change->is_conflict, "old_mode",
			 json_mode(change->current.mode), "new_mode", json_mode(change->after.mode), "binary",
			 patch->is_binary || patch->is_unread, "insertions", (json_int_t)patch->insertions,
			 "deletions", (json_int_t)patch->deletions);
}

static int print_figures(struct printer *printer, struct change *change)
{
	SCOPED_PATCH struct patch patch = {0};
	if (patch_can_show(change) && patch_make(printer->set, change, false, &patch) < 0)
		return -ENOMEM;
	if (!is_worth_telling(printer, change, &patch))
		return 0;
	if (printer->options->form == DIFF_JSON)
		return json_array_append_new(printer->list, describe(change, &patch)) < 0 ? -ENOMEM : 0;

	announce_grant(printer, change);
	SCOPED_BUFFER struct buffer line = {0};
	buffer_printf(&line, "  %-9s", status_of(change));
	escape_add(&line, change_name(change), strlen(change_name(change)));
	if (patch.insertions || patch.deletions)
		buffer_printf(&line, " | +%zu -%zu", patch.insertions, patch.deletions);
	else
		buffer_printf(&line, " | %s", patch.is_binary ? "binary" : type_of(change));
	buffer_printf(&line, "%s%s", change->is_protected ? " (protected)" : "",
		      change->is_conflict ? " (conflict)" : "");
	print_lines(printer, &line, change->is_protected || change->is_conflict ? RED : "", false);
	printer->files++;
	printer->insertions += patch.insertions;
	printer->deletions += patch.deletions;
	return 0;
}

static int print_each(struct printer *printer, change_printer *print, bool is_protected)
{
	changes_for_each(change, printer->set)
	{
		int error = change->is_protected == is_protected && !change->is_done && !is_summed_up(change)
				    ? print(printer, change)
				    : 0;
		if (error < 0)
			return error;
	}
	return 0;
}

static const char *text_in(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));
	return text ? text : "nothing";
}

static void print_git_summary(const struct printer *printer, const json_t *summary)
{
	const char *start = printer->options->form == DIFF_PATCH ? "# " : "";
	SCOPED_BUFFER struct buffer text = {0};
	for (size_t i = 0; i < json_array_size(summary); i++) {
		const json_t *folder = json_array_get(summary, i), *refs = json_object_get(folder, "refs");
		json_int_t files = json_integer_value(json_object_get(folder, "files"));
		buffer_printf(&text, "%s%s: %lld of git's own files changed\n", start,
			      text_in(folder, "folder"), files);
		for (size_t j = 0; j < json_array_size(refs); j++) {
			const json_t *ref = json_array_get(refs, j);
			buffer_printf(&text, "%s  %s: %s -> %s\n", start, text_in(ref, "name"),
				      text_in(ref, "old"), text_in(ref, "new"));
		}
	}
	print_lines(printer, &text, YELLOW, false);
}

static int print_all(struct printer *printer, json_t *summary)
{
	enum diff_form form = printer->options->form;
	change_printer *print = form == DIFF_PATCH ? print_patch : print_figures;
	// In a patch, a move tells of the removal too.
	changes_for_each(change, printer->set)
	{
		struct change *from = form == DIFF_PATCH ? moved_from(printer->set, change) : NULL;
		if (from)
			from->is_done = true;
	}
	// These come from the folder, and could be forged to hide a change.
	const struct strings *lifted = &printer->set->rules.unprotect;
	for (size_t i = 0; form != DIFF_JSON && printer->set->count > 0 && i < lifted->count; i++)
		print_remark(printer, "the run lifted the protection of ", lifted->items[i], "");
	int error = print_each(printer, print, true);
	if (error == 0 && form != DIFF_JSON)
		print_git_summary(printer, summary);
	if (error == 0)
		error = print_each(printer, print, false);
	if (error == 0 && form == DIFF_STAT)
		printf("%zu changed, +%zu -%zu\n", printer->files, printer->insertions, printer->deletions);
	if (error < 0 || form != DIFF_JSON)
		return error;
	json_t *root = json_pack("{si sO sO}", "version", 1, "changes", printer->list, "git", summary);
	error = json_dumpf(root, stdout, JSON_INDENT(2)) < 0 ? -EIO : 0;
	json_decref(root);
	putchar('\n');
	return error;
}

int diff_print(struct change_set *set, const struct diff_options *options)
{
	if (git_libgit2_init() < 0)
		return -ENOMEM;
	struct printer printer = {set, options, .list = json_array()};
	json_t *summary = git_summary(set);
	int error = printer.list && summary ? print_all(&printer, summary) : -ENOMEM;
	json_decref(printer.list);
	json_decref(summary);
	git_libgit2_shutdown();
	if (error == 0 && (fflush(stdout) != 0 || ferror(stdout)))
		error = host_error();
	return error;
}
