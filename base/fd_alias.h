// A path that leads to whatever one of this process's descriptors names, for the calls that take no
// descriptor, or no O_PATH one.
#pragma once

#include <stdio.h>

struct fd_alias {
	char text[32];
};

// It lasts until the end of the statement.
static inline struct fd_alias fd_alias_of(int fd)
{
	struct fd_alias alias;
	snprintf(alias.text, sizeof alias.text, "/proc/self/fd/%d", fd);
	return alias;
}
