// What the end of a task needs of priority-inheritance futexes.
#pragma once

struct task;

// Gives each lock that the task owns to its first waiter, marked as abandoned. Sleeps.
void futex_abandon_locks(struct task *task);
