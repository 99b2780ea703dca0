#include "policy/json_builders.h"

#include <string.h>

json_t *json_appended(json_t *list, json_t *item)
{
	if (json_array_append_new(list, item) == 0)
		return list;
	json_decref(list);
	return NULL;
}

json_t *json_inserted(json_t *object, const char *key, size_t key_length, json_t *value)
{
	if (json_object_setn_new(object, key, key_length, value) == 0)
		return object;
	json_decref(object);
	return NULL;
}

json_t *json_sorted_list(struct strings *texts)
{
	strings_sort_unique(texts);
	json_t *list = json_array();
	for (size_t i = 0; i < texts->count; i++)
		list = json_appended(list, json_string(texts->items[i]));
	return list;
}

json_t *json_sorted_map(struct strings *entries)
{
	strings_sort_unique(entries);
	json_t *map = json_object();
	for (size_t i = 0; i < entries->count; i++) {
		size_t length = strcspn(entries->items[i], "=");
		map = json_inserted(map, entries->items[i], length,
				    json_string(entries->items[i] + length + 1));
	}
	return map;
}
