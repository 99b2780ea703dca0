#include "gofer/net/substitution.h"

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

// The longest end of `text` with which `whole` starts, short of all of it.
static size_t overlap(struct span text, struct span whole)
{
	for (size_t length = min_size(text.length, whole.length - 1); length > 0; length--) {
		const char *end = text.at + text.length - length;
		if (*end == *whole.at && memcmp(end, whole.at, length) == 0)
			return length;
	}
	return 0;
}

static size_t longest_overlap(const struct substitution *list, size_t count, struct span text)
{
	size_t longest = 0;
	for (size_t i = 0; i < count; i++)
		longest = max_size(longest, overlap(text, list[i].from));
	return longest;
}

size_t substitute(struct substitution *list, size_t count, struct span text, bool more_follows, size_t limit,
		  struct buffer *out)
{
	for (size_t i = 0; i < count; i++)
		search(&list[i], text);
	size_t held = more_follows ? longest_overlap(list, count, text) : 0;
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
			held = longest_overlap(list, count, text);
	}
	buffer_add(out, text.at, text.length - held);
	return held;
}
