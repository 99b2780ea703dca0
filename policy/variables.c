#include "policy/variables.h"

#include <errno.h>
#include <string.h>

#include "base/alloc.h"

// `name` may be followed by =VALUE.
static char *const *find(char *const *list, const char *name)
{
	size_t length = strcspn(name, "=");
	for (; list && *list; list++)
		if (strncmp(*list, name, length) == 0 && (*list)[length] == '=')
			return list;
	return NULL;
}

const char *variables_get(char *const *list, const char *name)
{
	char *const *entry = find(list, name);
	return entry ? strchr(*entry, '=') + 1 : NULL;
}

void variables_remove(struct strings *list, const char *name)
{
	char *const *entry = find(list->items, name);
	if (!entry)
		return;
	size_t index = (size_t)(entry - list->items);
	mem_free(*entry);
	memmove(list->items + index, entry + 1, (list->count-- - index) * sizeof(char *));
}

int variables_put(struct strings *list, const char *entry)
{
	variables_remove(list, entry);
	return strings_add(list, entry);
}

int variables_set(struct strings *list, const char *name, const char *value)
{
	SCOPED_MEM char *entry = mem_printf("%s=%s", name, value);
	return entry ? variables_put(list, entry) : -ENOMEM;
}
