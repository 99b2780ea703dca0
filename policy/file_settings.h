// The keys and flags of the workspace: staged grants, the home, an image, the globs, presets and `extends`.
// Each is a row's function in policy/options.c.
#pragma once

#include "policy/settings.h"

MUST_CHECK int settings_set_home(const struct source *source, const char *text);
MUST_CHECK int settings_set_rootfs(const struct source *source, const char *text);
MUST_CHECK int settings_set_changes(const struct source *source, const char *text);
MUST_CHECK int settings_set_learn(const struct source *source, const char *text);

MUST_CHECK int settings_add_deny(const struct source *source, const char *glob);
MUST_CHECK int settings_add_undeny(const struct source *source, const char *glob);
MUST_CHECK int settings_add_protect(const struct source *source, const char *glob);
MUST_CHECK int settings_add_unprotect(const struct source *source, const char *glob);

// A key such as user.name, to be copied from the caller's git settings.
MUST_CHECK int settings_add_git_key(const struct source *source, const char *key);
// Loads presets, named with commas between them.
MUST_CHECK int settings_add_presets(const struct source *source, const char *names);
// Adds the names of those that there are. 0 or -ENOMEM.
MUST_CHECK int presets_list(const struct caller *caller, struct strings *names);

void file_settings_free(struct file_settings *settings);
