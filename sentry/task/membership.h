// Putting processes into groups and taking them out. Private to sentry/task.
#pragma once

#include "sentry/task/session.h"

// Whether a group or a session has this id.
bool membership_uses_id(pid_t id);
// Leaves the process's group, if it has one, and joins `group`, if that is not NULL.
void membership_move(struct process *process, struct process_group *group);
// Whether the process, by its parent, keeps its group from being orphaned.
bool membership_anchors_group(const struct process *process);
