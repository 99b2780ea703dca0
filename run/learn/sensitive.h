// What a learned policy must not grant by itself, since a workload can ask for anything.
#pragma once

#include "policy/files.h"

// Why a grant of this clean host path is for the user to decide, or NULL. `home` is clean too.
const char *sensitive_path(const struct file_policy *files, const char *home, const char *path, bool writes);
