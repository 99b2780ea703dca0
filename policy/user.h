// UID[:GID], in numbers. The group is the user's number unless it is given.
#pragma once

#include <string.h>

#include "base/decimal.h"

// The number above it means "no id" to Linux.
#define LARGEST_ID (UINT32_MAX - 1)

MUST_CHECK static inline bool user_parse(const char *text, uint32_t *uid, uint32_t *gid)
{
	size_t length = strcspn(text, ":");
	const char *rest = text[length] ? text + length + 1 : text;
	uint64_t user, group;
	if (!decimal_parse(text, length, LARGEST_ID, &user) ||
	    !decimal_parse(rest, strlen(rest), LARGEST_ID, &group))
		return false;
	*uid = (uint32_t)user;
	*gid = (uint32_t)group;
	return true;
}
