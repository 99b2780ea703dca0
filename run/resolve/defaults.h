// What every sandbox has without being asked: the host's programs, the private folders, the made-up files of
// /etc and the environment.
#pragma once

#include "policy/policy.h"
#include "policy/settings.h"
#include "run/resolve/walk.h"

#define FALLBACK_USER "sandbox"
#define FALLBACK_HOME "/home/sandbox"
#define FALLBACK_PATH "/usr/local/bin:/usr/bin:/bin"

// The workload's user, as /etc/passwd and the environment tell it.
struct account {
	const char *name;
	const char *shell;
	char home[PATH_MAX];
	char callers_home[PATH_MAX]; // on the host, with no symlink
};

// Those that give an int give 0 or -ENOMEM.

// Shows the host's programs and the published parts of /etc.
MUST_CHECK int default_view_add_system(struct policy *policy);
// Needs the system and the workload's uid.
MUST_CHECK int account_choose(const struct caller *caller, const struct policy *policy, struct account *out);
// Adds the private folders, /proc, /sys and /dev, and the made-up files.
MUST_CHECK int default_view_add_own(struct policy *policy, const struct account *account);
// Whether a clean path is exactly one of the private folders other than the home.
bool is_private_folder(const char *path);
// Whether it lies in /proc, /sys or /dev, which are the sandbox's own. /dev/shm is an ordinary folder.
bool is_kernel_path(const char *path);

// Shows a resolved host path, whose mode is `mode`, at `at`.
MUST_CHECK int view_add_grant(struct policy *policy, const char *path, mode_t mode, const char *at,
			      enum grant_access access);
// Repeats the host's symlinks, given as in a walk, where they are not seen already.
MUST_CHECK int view_add_links(struct policy *policy, const struct strings *links);

// Needs the whole view.
MUST_CHECK int environment_build(const struct settings *settings, const struct caller *caller,
				 const struct account *account, struct policy *policy);
