// Matches the path of a request against the globs of an HTTP rule. The path is forwarded as it was sent, so
// it has to match however the server reads it: escapes are decoded, "." and ".." are resolved, and an escaped
// slash or a backslash is tried both as a separator and as an ordinary character.
#pragma once

#include "base/macros.h"

#define URL_PATH_MAX (8 * KIB)

// False for a path on which servers disagree beyond that, such as one with ".." after an empty segment, or
// with a doubly escaped dot; also for one that is too long or does not start with a slash.
bool url_path_is_clear(const char *path);
// `*`, `?` and `[...]` match within a segment, and a segment `**` matches any number of them, but at the end
// at least one. Never true for a path or pattern that is not clear.
bool url_path_matches(const char *pattern, const char *path);
