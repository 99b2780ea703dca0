#include "base/json.h"

#include <string.h>

#include "base/clock.h"
#include "base/escape.h"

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

json_t *json_escaped(const char *text)
{
	SCOPED_BUFFER struct buffer out = {0};
	escape_add(&out, text, strlen(text));
	return out.failed ? NULL : json_string(buffer_text(&out));
}

json_t *json_time_now(void)
{
	struct timespec now = nanos_to_timespec(clock_read(CLOCK_REALTIME));
	char seconds[32];
	strftime(seconds, sizeof seconds, "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &(struct tm){0}));
	return json_sprintf("%s.%06ldZ", seconds, now.tv_nsec / MICROSECOND);
}

static int add_chunk(const char *chunk, size_t size, void *out)
{
	buffer_add(out, chunk, size);
	return 0;
}

void json_add_text(const json_t *value, size_t flags, struct buffer *out)
{
	out->failed |= !value || json_dump_callback(value, add_chunk, out, flags) < 0;
}

void json_add_line(json_t *value, struct buffer *out)
{
	json_add_text(value, JSON_REAL_PRECISION(9), out);
	buffer_add_text(out, "\n");
	json_decref(value);
}
