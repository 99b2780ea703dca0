#include "gofer/net/substitution.h"

#include <ctype.h>

static void search(struct substitution *item, struct span text)
{
	item->next = memmem(text.at, text.length, item->from.at, item->from.length);
}

static struct substitution *earliest(struct substitution *list, size_t count, struct span rest)
{
	struct substitution *best = NULL;
	for (size_t i = 0; i < count; i++) {
		struct substitution *item = &list[i];
		if (item->next && item->next < rest.at)
			search(item, rest);
		if (item->next && (!best || item->next < best->next ||
				   (item->next == best->next && item->from.length > best->from.length)))
			best = item;
	}
	return best;
}

static bool is_usual_in_keys(char character)
{
	return isalnum((unsigned char)character) || (character && strchr("+-./=_", character));
}

size_t substitution_open_end(const struct substitution *list, size_t count, struct span text)
{
	size_t longest = 0;
	bool are_usual = true;
	for (size_t i = 0; i < count; i++) {
		longest = max_size(longest, list[i].from.length - 1);
		for (size_t j = 0; j < list[i].from.length; j++)
			are_usual &= is_usual_in_keys(list[i].from.at[j]);
	}
	size_t length = 0;
	for (; length < min_size(text.length, longest); length++) {
		char character = text.at[text.length - 1 - length];
		if (are_usual ? !is_usual_in_keys(character) : iscntrl((unsigned char)character))
			break;
	}
	return length;
}

size_t substitute(struct substitution *list, size_t count, struct span text, bool more_follows, size_t limit,
		  struct buffer *out)
{
	for (size_t i = 0; i < count; i++)
		search(&list[i], text);
	size_t held = more_follows ? substitution_open_end(list, count, text) : 0;
	for (struct substitution *match; !out->failed && (match = earliest(list, count, text));) {
		size_t before = (size_t)(match->next - text.at);
		// It may yet turn out to lie inside a longer match.
		if (before >= text.length - held)
			break;
		buffer_add(out, text.at, before);
		span_add(out, match->to);
		out->failed |= out->length > limit;
		match->was_used = true;
		text = span_from(text, before + match->from.length);
		if (held > text.length)
			held = substitution_open_end(list, count, text);
	}
	buffer_add(out, text.at, text.length - held);
	return held;
}
