#include "run/record/wording.h"

#include <string.h>

#include "base/escape.h"

#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./:=@+,"

// The escapes are those that a shell reads between $' and '.
static void add_shell_word(struct buffer *out, const char *word, size_t length)
{
	if (strspn(word, PLAIN_CHARACTERS) >= length) {
		buffer_add(out, word, length);
		return;
	}
	SCOPED_BUFFER struct buffer safe = {0};
	escape_add(&safe, word, length);
	buffer_add_text(out, safe.length == length ? "'" : "$'");
	for (const char *at = buffer_text(&safe); *at; at++) {
		if (*at == '\'')
			buffer_add_text(out, safe.length == length ? "'\\''" : "\\'");
		else
			buffer_add(out, at, 1);
	}
	buffer_add_text(out, "'");
	out->failed |= safe.failed;
}

// The fix for a file is one flag, whose value may hold spaces.
static void add_fix(struct buffer *out, const char *op, const char *fix)
{
	bool is_for_file = strcmp(op, "read") == 0 || strcmp(op, "write") == 0;
	for (const char *word = fix;; word++) {
		size_t length = is_for_file && word != fix ? strlen(word) : strcspn(word, " ");
		add_shell_word(out, word, length);
		word += length;
		if (!*word)
			return;
		buffer_add_text(out, " ");
	}
}

json_t *json_fix(const char *op, const char *fix)
{
	if (!*fix)
		return json_null();
	SCOPED_BUFFER struct buffer out = {0};
	add_fix(&out, op, fix);
	return out.failed ? NULL : json_string(buffer_text(&out));
}

void denial_describe(const struct denial *denial, struct buffer *out)
{
	buffer_printf(out, "%s %s %s", denial->is_miss ? "not granted:" : "denied:", escaped(denial->op).text,
		      escaped(denial->target).text);
	buffer_printf(out, " (%s%s%s)", escaped(denial->actor.name).text, denial->actor.name[0] ? ", " : "",
		      escaped(denial->rule).text);
	if (!*denial->fix)
		return;
	buffer_add_text(out, "; to allow it, add ");
	add_fix(out, denial->op, denial->fix);
}
