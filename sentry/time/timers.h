// A process's timers (alarm, interval timers, POSIX timers, the CPU limit), as the life of a process touches
// them. A process holds a `struct process_timers *timers`, NULL at birth and made here on first use. None of
// these sleeps.
#pragma once

struct process;
struct process_timers;

// Starts or stops watching RLIMIT_CPU. Call it for a new process, and whenever that limit changes.
void timers_follow_cpu_limit(struct process *process);
// Deletes the POSIX timers. Interval timers live on.
void timers_exec(struct process *process);
// Stops and frees them all, when the last thread has ended.
void timers_exit(struct process *process);
