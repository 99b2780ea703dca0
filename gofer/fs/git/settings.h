// The git settings that are known to run nothing. All others may.
#pragma once

#include <stdbool.h>

// `key` and `value` are as config.h gives them.
bool git_setting_is_harmless(const char *key, const char *value);
// Whether the setting's value is the path of hooks, from the worktree; or of more settings, from the git
// folder.
bool git_setting_names_hooks(const char *key, const char *value);
bool git_setting_names_include(const char *key);
// Whether it is one of git's own merge strategies. Any other names a program.
bool git_strategy_is_built_in(const char *name);
