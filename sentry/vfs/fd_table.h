// A table of descriptors, shared by the tasks that were cloned with CLONE_FILES. A task has its own in
// `task->files`. The table is also what owns POSIX record locks. Whatever closes a descriptor may sleep.
#pragma once

#include "sentry/vfs/file.h"

// No RLIMIT_NOFILE can be higher.
#define FD_MAX (1 << 20)

struct fd_table;

// NULL if there is no memory.
MUST_CHECK struct fd_table *fd_table_new(void);
MUST_CHECK struct fd_table *fd_table_copy(const struct fd_table *table);
struct fd_table *fd_table_get(struct fd_table *table);
// Takes NULL. The last reference closes everything.
void fd_table_put(struct fd_table *table);
bool fd_table_is_shared(const struct fd_table *table);
// Gives the task a table that it shares with no other.
MUST_CHECK int fd_table_unshare(struct task *task);
// For execve, on a table that is not shared.
void fd_table_close_on_exec(struct fd_table *table);

// Borrowed, or NULL. O_PATH descriptors count.
struct file *fd_table_peek(const struct fd_table *table, int fd);
// The lowest open descriptor that is at least `fd`, or -1.
int fd_table_next(const struct fd_table *table, int fd);
// A bit for each of the first 64 descriptors that is open.
uint64_t fd_table_first_open(const struct fd_table *table);
// How many descriptors it has room for now.
int fd_table_capacity(const struct fd_table *table);
// Both take an open descriptor.
bool fd_table_closes_on_exec(const struct fd_table *table, int fd);
void fd_table_set_close_on_exec(struct fd_table *table, int fd, bool close_on_exec);
// Gives `fd` its own reference to `file`, and closes what it named. Knows no rlimit.
MUST_CHECK int fd_table_set(struct fd_table *table, int fd, struct file *file, bool close_on_exec);

// Closes a descriptor whose file has no locks or watches, but leaves its reference to the caller. Never
// sleeps.
MUST_CHECK struct file *fd_table_take(struct fd_table *table, int fd);

// Like fd_get, but takes O_PATH descriptors too.
struct file *fd_get_any(struct task *task, int fd);
// The task's RLIMIT_NOFILE.
int fd_limit(const struct task *task);
// Below this number, nothing would refuse a further descriptor for a file that is open.
int fd_limit_for_copies(const struct task *task);
// The lowest free descriptor that is at least `lowest`, or -EMFILE.
int fd_find_free(struct task *task, int lowest);
MUST_CHECK int fd_install_from(struct task *task, int lowest, struct file *file, bool close_on_exec);
