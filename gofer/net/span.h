// A run of bytes inside a message that someone else holds. It has no NUL at its end.
#pragma once

#include <string.h>

#include "base/buffer.h"
#include "base/byte_queue.h"

struct span {
	const char *at;
	size_t length;
};

static inline struct span span_of_text(const char *text)
{
	return (struct span){text, strlen(text)};
}

static inline struct span span_of_buffer(const struct buffer *buffer)
{
	return (struct span){buffer_text(buffer), buffer->length};
}

static inline struct span span_of_queue(const struct byte_queue *queue)
{
	return (struct span){queue->length ? byte_queue_front(queue) : "", queue->length};
}

static inline struct span span_from(struct span span, size_t start)
{
	return (struct span){span.at + start, span.length - start};
}

// These three ignore case, as HTTP's names and keywords do.
static inline bool span_starts(struct span span, const char *word)
{
	return span.length >= strlen(word) && strncasecmp(span.at, word, strlen(word)) == 0;
}

static inline bool span_is(struct span span, const char *word)
{
	return span.length == strlen(word) && span_starts(span, word);
}

static inline bool span_holds(struct span span, const char *word)
{
	for (size_t i = 0; i < span.length; i++)
		if (span_starts(span_from(span, i), word))
			return true;
	return false;
}

// Takes what comes before the first of the `separators`, or all of it, and leaves the separator.
static inline struct span span_take_until(struct span *span, const char *separators)
{
	struct span taken = {span->at, 0};
	while (taken.length < span->length &&
	       !(taken.at[taken.length] && strchr(separators, taken.at[taken.length])))
		taken.length++;
	*span = span_from(*span, taken.length);
	return taken;
}

// Steps over `character` if it comes next.
static inline bool span_skip(struct span *span, char character)
{
	bool found = span->length && span->at[0] == character;
	*span = span_from(*span, found);
	return found;
}

static inline void span_add(struct buffer *out, struct span span)
{
	buffer_add(out, span.at, span.length);
}
