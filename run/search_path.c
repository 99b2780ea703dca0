#include "run/search_path.h"

#include <stdio.h>
#include <string.h>

struct search_path search_path_of(const char *name, const char *folders)
{
	if (!*name)
		return (struct search_path){name, NULL};
	return (struct search_path){name, strchr(name, '/') ? "" : folders ? folders : "/bin:/usr/bin"};
}

bool search_path_next(struct search_path *search, char out[PATH_MAX])
{
	while (search->folders) {
		const char *folder = search->folders;
		int length = (int)strcspn(folder, ":");
		search->folders = folder[length] ? folder + length + 1 : NULL;
		if (snprintf(out, PATH_MAX, "%.*s%s%s", length, folder, length ? "/" : "", search->name) <
		    PATH_MAX)
			return true;
	}
	return false;
}
