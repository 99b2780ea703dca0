#include "policy/path.h"

#include <string.h>

#include "base/alloc.h"

const char *path_below(const char *path, const char *folder)
{
	// Most grants differ from a path within its first few bytes.
	size_t length = 0;
	for (; folder[length]; length++)
		if (path[length] != folder[length])
			return NULL;
	if (length == 1 || path[length] == '\0')
		return path + length;
	return path[length] == '/' ? path + length + 1 : NULL;
}

char *path_clean(const char *folder, const char *path)
{
	char *text = mem_printf("/%s/%s", path[0] == '/' ? "" : folder, path);
	if (!text)
		return NULL;
	char *end = text;
	for (const char *part = text; *(part += strspn(part, "/"));) {
		size_t length = strcspn(part, "/");
		if (length == 2 && part[0] == '.' && part[1] == '.') {
			while (end > text && *--end != '/')
				continue;
		} else if (length != 1 || part[0] != '.') {
			*end++ = '/';
			memmove(end, part, length);
			end += length;
		}
		part += length;
	}
	*(end == text ? end + 1 : end) = '\0';
	return text;
}
