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

size_t substitute(struct substitution *list, size_t count, struct span text, bool more_follows, size_t limit,
		  struct buffer *out)
{
	for (size_t i = 0; i < count; i++)
		search(&list[i], text);
	for (struct substitution *match; !out->failed && (match = earliest(list, count, text));) {
		size_t before = (size_t)(match->next - text.at);
		buffer_add(out, text.at, before);
		span_add(out, match->to);
		out->failed |= out->length > limit;
		match->was_used = true;
		text = span_from(text, before + match->from.length);
	}
	size_t held = 0;
	for (size_t i = 0; more_follows && i < count; i++)
		held = max_size(held, overlap(text, list[i].from));
	buffer_add(out, text.at, text.length - held);
	return held;
}
