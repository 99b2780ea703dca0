#include "gofer/fs/git/check.h"

#include <string.h>

#include "base/alloc.h"
#include "gofer/fs/git/config.h"
#include "gofer/fs/git/index.h"
#include "gofer/fs/git/settings.h"

static bool is_harmless(const struct git_check *check, const struct config_reader *setting)
{
	const char *key = buffer_text(&setting->key), *value = buffer_text(&setting->value);
	return strcmp(key, "core.worktree") == 0 ? check->may_point_to(check->context, GIT_CONFIG, value)
						 : git_setting_is_harmless(key, value);
}

static bool next_doubtful(const struct git_check *check, struct config_reader *reader)
{
	while (config_next_setting(reader)) {
		if (!is_harmless(check, reader))
			return true;
	}
	return false;
}

static bool same_text(const struct buffer *one, const struct buffer *other)
{
	return strcmp(buffer_text(one), buffer_text(other)) == 0;
}

static void add_lines(struct buffer *out, const char *start, const char *end)
{
	buffer_add(out, start, (size_t)(end - start));
	if (start < end && end[-1] != '\n')
		buffer_add_u8(out, '\n');
}

// The workload's text, in which the host's doubtful settings take the places of the workload's, in order. A
// section's header waits until something in it is kept.
static bool merge_config(const struct git_check *check, struct config_reader *wanted,
			 struct config_reader *present, struct buffer *out)
{
	const char *header = NULL, *header_end = NULL;
	bool present_waits = next_doubtful(check, present);
	while (config_next(wanted)) {
		const struct config_reader *kept = wanted;
		if (wanted->kind == CONFIG_SECTION) {
			header = wanted->start;
			header_end = wanted->at;
			continue;
		}
		if (wanted->kind == CONFIG_SETTING && !is_harmless(check, wanted)) {
			if (!present_waits || !same_text(&wanted->key, &present->key))
				continue;
			kept = present;
		}
		if (header)
			add_lines(out, TAKE(header), header_end);
		add_lines(out, kept->start, kept->at);
		if (kept == present)
			present_waits = next_doubtful(check, present);
	}
	for (header = NULL; present_waits; present_waits = next_doubtful(check, present)) {
		if (header != present->header)
			add_lines(out, present->header, present->header + present->header_length);
		header = present->header;
		add_lines(out, present->start, present->at);
	}
	return !wanted->failed && !present->failed;
}

static bool have_same_doubts(const struct git_check *check, const char *one_text, const char *other_text)
{
	SCOPED_CONFIG_READER struct config_reader one = {.at = one_text}, other = {.at = other_text};
	for (;;) {
		bool one_has = next_doubtful(check, &one), other_has = next_doubtful(check, &other);
		if (!one_has || !other_has)
			return one_has == other_has && !one.failed && !other.failed;
		if (!same_text(&one.key, &other.key) || !same_text(&one.value, &other.value))
			return false;
	}
}

static bool copy_config(const struct git_check *check, const char *wanted_text, const char *present_text,
			struct buffer *out)
{
	if (have_same_doubts(check, wanted_text, present_text)) {
		buffer_add_text(out, wanted_text);
		return true;
	}
	SCOPED_CONFIG_READER struct config_reader wanted = {.at = wanted_text},
						  present = {.at = present_text};
	return merge_config(check, &wanted, &present, out) &&
	       have_same_doubts(check, buffer_text(out), present_text);
}

static bool is_harmless_step(const char *line)
{
	static const char *const commands[] = {"pick",   "p", "reword",     "r", "edit",  "e",
					       "squash", "s", "fixup",      "f", "break", "b",
					       "drop",   "d", "label",      "l", "reset", "t",
					       "merge",  "m", "update-ref", "u", "noop",  "revert"};
	line += strspn(line, " \t\r");
	size_t length = strcspn(line, " \t\r\n");
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		if (strlen(commands[i]) == length && memcmp(line, commands[i], length) == 0)
			return true;
	}
	return !length || line[0] == '#';
}

static void copy_todo(const char *text, struct buffer *out)
{
	for (const char *end; *text; text = end) {
		end = strchrnul(text, '\n');
		end += *end == '\n';
		if (is_harmless_step(text))
			buffer_add(out, text, (size_t)(end - text));
	}
}

// Those that `git am` passes on. Others have git write outside the worktree.
static bool is_harmless_option(const char *word)
{
	static const char *const starts[] = {"--whitespace=",
					     "--ignore-space-change",
					     "--ignore-whitespace",
					     "--directory=",
					     "--exclude=",
					     "--include=",
					     "--reject",
					     "-C",
					     "-p"};
	for (size_t i = 0; i < ARRAY_SIZE(starts); i++) {
		if (strncmp(word, starts[i], strlen(starts[i])) == 0)
			return true;
	}
	return false;
}

// Git writes each word in single quotes, which keep a shell from reading anything into it.
static bool has_harmless_words(enum git_role role, const char *line)
{
	while (*(line += strspn(line, " "))) {
		const char *end = line[0] == '\'' ? strchr(line + 1, '\'') : NULL;
		if (!end || (end[1] && end[1] != ' ') ||
		    (role == GIT_APPLY_OPTIONS && !is_harmless_option(line + 1)) ||
		    (role == GIT_BISECT_NAMES && line[1] == '-' &&
		     strncmp(line, "'--'", strlen("'--'")) != 0))
			return false;
		line = end + 1;
	}
	return true;
}

static bool is_harmless_line(const struct git_check *check, const char *line)
{
	static const char prefix[] = "gitdir: ";
	if (check->role == GIT_STRATEGY)
		return git_strategy_is_built_in(line);
	if (check->role == GIT_APPLY_OPTIONS || check->role == GIT_BISECT_NAMES)
		return has_harmless_words(check->role, line);
	if (check->role == GIT_FILE && strncmp(line, prefix, strlen(prefix)) != 0)
		return false;
	line += check->role == GIT_FILE ? strlen(prefix) : 0;
	// Git would unquote the first and trim the others.
	if (!*line || line[0] == '"' || strchr(line, '\r') || strchr(" \t", line[strlen(line) - 1]))
		return false;
	return check->may_point_to(check->context, check->role, line);
}

static bool has_harmless_lines(const struct git_check *check, const char *text)
{
	do {
		size_t length = strcspn(text, "\n");
		SCOPED_MEM char *line = mem_strndup(text, length);
		if (!line || !is_harmless_line(check, line))
			return false;
		text += length + (text[length] == '\n');
	} while (*text && check->role == GIT_ALTERNATES);
	return !*text;
}

size_t git_checked_limit(enum git_role role)
{
	return role == GIT_INDEX ? GIT_MAX_INDEX_SIZE : GIT_MAX_CHECKED_SIZE;
}

bool git_checked_copy(const struct git_check *check, const struct buffer *wanted,
		      const struct buffer *present, struct buffer *out)
{
	if (check->role == GIT_CONFLICTS)
		return !wanted->length;
	if (check->role == GIT_INDEX) {
		buffer_add(out, buffer_text(wanted), wanted->length);
		return !out->failed && git_index_is_harmless(wanted);
	}
	const char *text = buffer_text(wanted);
	if (strlen(text) != wanted->length || strlen(buffer_text(present)) != present->length)
		return false;
	if (check->role == GIT_CONFIG)
		return copy_config(check, text, buffer_text(present), out) && !out->failed;
	if (check->role == GIT_TODO)
		copy_todo(text, out);
	else if (has_harmless_lines(check, text))
		buffer_add_text(out, text);
	else
		return false;
	return !out->failed;
}
