// What init is to do, as the kernel's command line says it. docs/microvm.md describes the words.
#pragma once

#include <sys/types.h>

#include "base/failure.h"
#include "base/strings.h"

struct orders {
	struct strings arguments; // for sentryrun, with its own name first
	char *folder;             // NULL for the root
	char *status_path;        // NULL for the console alone
	uid_t uid;
	gid_t gid;
	bool restarts; // in the end, rather than powering off
};

// Also reads the file of arguments, if one is named. On failure `out` still holds every setting that was
// sound, since those say how to report it.
MUST_CHECK int orders_read(const char *command_line, struct orders *out, struct failure *failure);
void orders_free(struct orders *orders);
