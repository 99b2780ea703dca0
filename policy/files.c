#include "policy/files.h"

#include <string.h>

#include "base/alloc.h"
#include "base/array.h"
#include "policy/path.h"

const struct grant *file_policy_deepest(const struct file_policy *policy, const char *path)
{
	const struct grant *deepest = NULL;
	const char *deepest_rest = NULL;
	for (size_t i = 0; i < policy->count; i++) {
		const struct grant *grant = &policy->grants[i];
		const char *rest = path_below(path, grant->path);
		if (rest && (!deepest || rest > deepest_rest ||
			     (rest == deepest_rest && grant->access > deepest->access))) {
			deepest = grant;
			deepest_rest = rest;
		}
	}
	return deepest;
}

bool file_policy_may_write(const struct file_policy *policy, const struct grant *grant, const char *path)
{
	if (grant->access != GRANT_WRITE || !path_below(path, grant->path))
		return false;
	const struct grant *deepest = file_policy_deepest(policy, path);
	return deepest && deepest->access == GRANT_WRITE;
}

bool file_policy_holds_grant(const struct file_policy *policy, const char *path)
{
	for (size_t i = 0; i < policy->count; i++)
		if (path_below(policy->grants[i].path, path))
			return true;
	return false;
}

int file_policy_add(struct file_policy *policy, const char *path, enum grant_access access, bool is_folder)
{
	struct grant grant = {mem_strdup(path), access, is_folder};
	if (grant.path && array_append(policy->grants, policy->count, grant) == 0)
		return 0;
	mem_free(grant.path);
	return -ENOMEM;
}

void file_policy_encode(const struct file_policy *policy, struct buffer *out)
{
	buffer_add_u32(out, (uint32_t)policy->count);
	for (size_t i = 0; i < policy->count; i++) {
		buffer_add_string(out, policy->grants[i].path);
		buffer_add_u8(out, (uint8_t)policy->grants[i].access);
		buffer_add_u8(out, policy->grants[i].is_folder);
	}
}

int file_policy_decode(struct cursor *cursor, struct file_policy *out)
{
	struct file_policy policy = {0};
	uint32_t left = cursor_u32(cursor);
	int error = cursor->failed ? -EPROTO : 0;
	for (; left > 0 && error == 0; left--) {
		const char *path = cursor_string(cursor);
		uint8_t access = cursor_u8(cursor);
		bool is_folder = cursor_u8(cursor);
		if (cursor->failed || path[0] != '/' || access > GRANT_WRITE)
			error = -EPROTO;
		else
			error = file_policy_add(&policy, path, access, is_folder);
	}
	if (error < 0)
		file_policy_free(&policy);
	else
		*out = policy;
	return error;
}

void file_policy_free(struct file_policy *policy)
{
	for (size_t i = 0; i < policy->count; i++)
		mem_free(policy->grants[i].path);
	mem_free(policy->grants);
	*policy = (struct file_policy){0};
}
