#include "base/strings.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/array.h"

int strings_adopt(struct strings *list, char *text)
{
	if (!text || array_reserve(&list->items, list->count + 2, sizeof(char *)) < 0) {
		mem_free(text);
		return -ENOMEM;
	}
	list->items[list->count++] = text;
	list->items[list->count] = NULL;
	return 0;
}

int strings_add(struct strings *list, const char *text)
{
	return strings_adopt(list, mem_strdup(text));
}

static int compare(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

void strings_sort_unique(struct strings *list)
{
	if (list->count == 0)
		return;
	qsort(list->items, list->count, sizeof(char *), compare);
	size_t kept = 1;
	for (size_t i = 1; i < list->count; i++) {
		if (strcmp(list->items[i], list->items[kept - 1]) == 0)
			mem_free(list->items[i]);
		else
			list->items[kept++] = list->items[i];
	}
	list->count = kept;
	list->items[kept] = NULL;
}

void strings_free(struct strings *list)
{
	for (size_t i = 0; i < list->count; i++)
		mem_free(list->items[i]);
	mem_free(list->items);
	*list = (struct strings){0};
}

void strings_encode(const struct strings *list, struct buffer *out)
{
	buffer_add_u32(out, (uint32_t)list->count);
	for (size_t i = 0; i < list->count; i++)
		buffer_add_string(out, list->items[i]);
}

int strings_decode(struct cursor *cursor, struct strings *out)
{
	for (uint32_t left = cursor_u32(cursor); left > 0 && !cursor->failed; left--)
		if (strings_add(out, cursor_string(cursor)) < 0)
			return -ENOMEM;
	return cursor->failed ? -EPROTO : 0;
}
