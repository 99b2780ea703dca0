// A change that the host makes on the task's way back to the workload, which saves a turn with its stub. The
// Sentry's map and the call's result assume that it works. Only a process with one thread does this, and only
// for a change that can be taken back or that the host has no reason to refuse.
#pragma once

#include "platform/platform.h"

struct file;
struct task;

struct late_change {
	bool allowed, pending;
	struct memory_change change;
	uint64_t old_break; // if the call was brk
};

// Takes the host's vm.max_map_count. Without it, only a small map has new mappings put off.
void late_change_learn_limit(size_t host_areas);
// The task's present call makes at most one change, and touches no memory after it.
void late_change_allow(struct task *task);
// Whether the change was put off. The range has been split.
bool late_change_put_off(struct task *task, const struct memory_change *change, const struct file *file);
// Makes what was put off now, or else fails the call. Sleeps.
void late_change_finish(struct task *task);
// As context_run, after that change. If the change is still pending then, the workload has not run. Sleeps.
void late_change_run(struct task *task, struct stop *stop);
