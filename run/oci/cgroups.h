// The cgroup that an engine names for a container, in version 1 or 2. The supervisor and so the whole sandbox
// go into it, which is where the engine and the kubelet read what a container uses. Where cgroups cannot be
// written the container goes without, unless it asks for something that only a cgroup can hold.
#pragma once

#include <sys/types.h>

#include "run/oci/resources.h"

// Adds the folder in each hierarchy to the list `folders`, and makes none. With `is_systemd`, the path is of
// the form SLICE:PREFIX:NAME.
MUST_CHECK int cgroups_locate(const char *path, bool is_systemd, json_t *folders, struct failure *failure);
// Makes them, writes the settings, and moves `pid` in.
MUST_CHECK int cgroups_enter(const json_t *folders, const struct resources *resources, pid_t pid,
			     struct failure *failure);
// Whether the host has killed a process in them for lack of memory.
bool cgroups_ran_out_of_memory(const json_t *folders);
// Removes their children too. Waits a little for processes that are still dying.
void cgroups_remove(const json_t *folders);
