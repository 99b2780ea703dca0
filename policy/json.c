#include "policy/json.h"

#include <errno.h>

#include "base/json.h"

static json_t *member_of(json_t *object, const char *key, json_t *(*make)(void))
{
	json_t *member = json_object_get(object, key);
	if (!member && json_object_set_new(object, key, make()) == 0)
		member = json_object_get(object, key);
	return member;
}

int policy_json_append(json_t *policy, const char *section, const char *key, json_t *item)
{
	json_t *list = member_of(member_of(policy, section, json_object), key, json_array);
	for (size_t i = 0; i < json_array_size(list); i++) {
		if (json_equal(json_array_get(list, i), item)) {
			json_decref(item);
			return 0;
		}
	}
	return json_array_append_new(list, item) < 0 ? -ENOMEM : 0;
}

int policy_json_print(const json_t *policy, struct buffer *out)
{
	json_add_text(policy, JSON_INDENT(2) | JSON_REAL_PRECISION(15), out);
	buffer_add_text(out, "\n");
	return out->failed ? -ENOMEM : 0;
}
