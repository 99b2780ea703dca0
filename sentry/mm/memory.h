// The memory calls, on the calling task's address space. Each takes its arguments as the workload gave them,
// follows its manual page, and gives a result or a negative errno. They sleep unless it says not.
#pragma once

#include "sentry/mm/io.h"
#include "sentry/mm/mm.h"

struct backing;
struct file;

#define PROT_ACCESS (PROT_READ | PROT_WRITE | PROT_EXEC)

struct map_request {
	uint64_t address, length, offset;
	int protection;
	uint64_t flags;          // MAP_* bits
	struct file *file;       // NULL for anonymous memory, unless `backing` is set
	struct backing *backing; // ready-made, in place of a file, for a shared mapping
};

long memory_map(struct task *task, const struct map_request *request);
int memory_unmap(struct task *task, uint64_t address, uint64_t length);
// Gives the new break, or the old one if it cannot move.
uint64_t memory_set_break(struct task *task, uint64_t wanted);
// The lowest and the highest break to which it can move with no host call and within the limits. The end is 0
// if there is no such room.
struct address_range memory_break_room(struct task *task);
// The break has moved within that room, and the pages that it took are clear. Does not sleep.
void memory_follow_break(struct mm *mm, uint64_t moved);

struct remap_request {
	uint64_t address, length, new_length, flags, new_address;
};

long memory_remap(struct task *task, struct remap_request request);
int memory_remap_file_pages(struct task *task, uint64_t address, uint64_t length, uint64_t page,
			    uint64_t flags);

int memory_protect(struct task *task, uint64_t address, uint64_t length, uint64_t protection);
int memory_seal(struct task *task, uint64_t address, uint64_t length);

int memory_advise(struct task *task, uint64_t address, uint64_t length, int advice);
int memory_sync(struct task *task, uint64_t address, uint64_t length, int flags);
int memory_report_resident(struct task *task, uint64_t address, uint64_t length, struct uaddr vector);

int memory_lock(struct task *task, uint64_t address, uint64_t length, bool on_fault);
int memory_unlock(struct task *task, uint64_t address, uint64_t length);
int memory_lock_all(struct task *task, int flags);
int memory_unlock_all(struct task *task);

struct remote_copy {
	int pid;
	bool writes;
	struct uaddr local_vector, remote_vector;
	size_t local_count, remote_count;
};

// process_vm_readv and process_vm_writev.
long memory_copy_remote(struct task *task, const struct remote_copy *request);
