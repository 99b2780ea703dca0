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

enum grant_access file_policy_access(const struct file_policy *policy, const struct grant *grant,
				     const char *path)
{
	if (grant->access == GRANT_READ || !path_below(path, grant->path))
		return GRANT_READ;
	const struct grant *deepest = file_policy_deepest(policy, path);
	if (!deepest)
		return GRANT_READ;
	return deepest->access < grant->access ? deepest->access : grant->access;
}

bool file_policy_may_write(const struct file_policy *policy, const struct grant *grant, const char *path)
{
	return file_policy_access(policy, grant, path) == GRANT_WRITE;
}

bool file_policy_may_change(const struct file_policy *policy, const char *path)
{
	const struct grant *grant = file_policy_deepest(policy, path);
	return grant && grant->access != GRANT_READ;
}

bool file_policy_may_hold(const struct file_policy *policy, const struct grant *grant)
{
	return grant->role != GRANT_UNGUARDED || policy->protect.count > 0;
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
	struct grant grant = {mem_strdup(path), access, is_folder, GRANT_PLAIN};
	if (grant.path && array_append(policy->grants, policy->count, grant) == 0)
		return 0;
	mem_free(grant.path);
	return -ENOMEM;
}

#define LISTS_OF(policy) \
	{ \
		&(policy)->deny, &(policy)->undeny, &(policy)->protect, &(policy)->unprotect, \
			&(policy)->credentials, &(policy)->own_files, &(policy)->hook_names \
	}

void file_policy_encode(const struct file_policy *policy, struct buffer *out)
{
	buffer_add_u32(out, (uint32_t)policy->count);
	for (size_t i = 0; i < policy->count; i++) {
		buffer_add_string(out, policy->grants[i].path);
		buffer_add_u8(out, (uint8_t)policy->grants[i].access);
		buffer_add_u8(out, policy->grants[i].is_folder);
		buffer_add_u8(out, (uint8_t)policy->grants[i].role);
	}
	const struct strings *lists[] = LISTS_OF(policy);
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		strings_encode(lists[i], out);
	buffer_add(out, &policy->creator, sizeof policy->creator);
	buffer_add_string(out, policy->changes ? policy->changes : "");
	buffer_add_u8(out, policy->keeps_staged);
	buffer_add_string(out, policy->home ? policy->home : "");
}

static int decode_grant(struct cursor *cursor, struct file_policy *policy)
{
	const char *path = cursor_string(cursor);
	uint8_t access = cursor_u8(cursor);
	bool is_folder = cursor_u8(cursor);
	uint8_t role = cursor_u8(cursor);
	if (cursor->failed || path[0] != '/' || access > GRANT_WRITE || role > GRANT_UNGUARDED)
		return -EPROTO;
	int error = file_policy_add(policy, path, access, is_folder);
	if (error == 0)
		policy->grants[policy->count - 1].role = role;
	return error;
}

static int decode_changes(struct cursor *cursor, struct file_policy *policy)
{
	cursor_copy(cursor, &policy->creator, sizeof policy->creator);
	const char *changes = cursor_string(cursor);
	policy->keeps_staged = cursor_u8(cursor);
	const char *home = cursor_string(cursor);
	if (cursor->failed)
		return -EPROTO;
	policy->changes = *changes ? mem_strdup(changes) : NULL;
	policy->home = *home ? mem_strdup(home) : NULL;
	return (*changes && !policy->changes) || (*home && !policy->home) ? -ENOMEM : 0;
}

int file_policy_decode(struct cursor *cursor, struct file_policy *out)
{
	struct file_policy policy = {0};
	int error = 0;
	for (uint32_t left = cursor_u32(cursor); left > 0 && error == 0; left--)
		error = decode_grant(cursor, &policy);
	struct strings *lists[] = LISTS_OF(&policy);
	for (size_t i = 0; i < ARRAY_SIZE(lists) && error == 0; i++)
		error = strings_decode(cursor, lists[i]);
	if (error == 0)
		error = decode_changes(cursor, &policy);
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
	struct strings *lists[] = LISTS_OF(policy);
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		strings_free(lists[i]);
	mem_free(policy->changes);
	mem_free(policy->home);
	*policy = (struct file_policy){0};
}
