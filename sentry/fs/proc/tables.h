// The parts of /proc, each defined in a file of its own and put together in proc.c and process.c.
#pragma once

#include "sentry/fs/synthetic/tree.h"

// process.c: what a thread's folder has, and what a process's has besides.
extern const struct entry proc_task_entries[], proc_process_entries[];
bool proc_task_exists(const struct query *query, struct attributes *attributes);

// status.c
int proc_show_stat(const struct query *query, struct buffer *out);
int proc_show_statm(const struct query *query, struct buffer *out);
int proc_show_status(const struct query *query, struct buffer *out);
int proc_show_limits(const struct query *query, struct buffer *out);

// memory.c
int proc_show_maps(const struct query *query, struct buffer *out);
int proc_show_smaps(const struct query *query, struct buffer *out);
int proc_show_smaps_rollup(const struct query *query, struct buffer *out);
int proc_show_cmdline(const struct query *query, struct buffer *out);
int proc_show_environ(const struct query *query, struct buffer *out);
int proc_show_auxv(const struct query *query, struct buffer *out);
long proc_maps_ioctl(const struct query *query, unsigned request, struct uaddr argument);

// raw_memory.c
int proc_open_memory(const struct query *query, int flags, struct file **out);
int proc_open_page_map(const struct query *query, int flags, struct file **out);

// files.c
extern const struct entry proc_fd_entries[], proc_fdinfo_entries[];
int proc_show_jump(const struct query *query, struct buffer *out); // where the entry's `jump` leads
int proc_jump_to_cwd(const struct query *query, struct path *out);
int proc_jump_to_root(const struct query *query, struct path *out);
int proc_jump_to_executable(const struct query *query, struct path *out);

// mounts.c
int proc_show_mounts(const struct query *query, struct buffer *out);
int proc_show_mountinfo(const struct query *query, struct buffer *out);
int proc_show_filesystems(const struct query *query, struct buffer *out);

// namespaces.c
extern const struct entry proc_namespace_entries[];

// machine.c: the files at the top that describe the whole machine.
extern const struct entry proc_machine_entries[];
// config.c
int proc_show_config(const struct query *query, struct buffer *out);
// cpuinfo_x86_64.c
int proc_show_cpuinfo(const struct query *query, struct buffer *out);

// sysctl.c
extern const struct entry proc_sysctl_entries[];
