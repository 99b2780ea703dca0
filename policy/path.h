// Paths as text. Nothing here looks at a disk. A clean path is absolute, with no empty, "." or ".." part.
#pragma once

#include "base/macros.h"

// What follows `folder` in `path`, without its first slash: "" if they are equal, NULL if it lies elsewhere.
// Both are clean.
const char *path_below(const char *path, const char *folder);
// The clean form of `path`, taken from the absolute `folder` if it is relative. NULL if there is no memory.
MUST_CHECK char *path_clean(const char *folder, const char *path);
