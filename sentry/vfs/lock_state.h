// What an inode keeps for its locks and leases, made when the first is taken and freed with it.
#pragma once

#include "base/alloc.h"
#include "sentry/vfs/file.h"

struct inode_locks {
	struct list ranges; // by their start
	struct list wholes; // flock's
	struct list leases;
	struct fiber_mutex changing; // held while the host is asked
	struct wait_queue released;
};

// NULL if there is no memory.
static inline struct inode_locks *inode_locks_of(struct inode *inode)
{
	if (!inode->locks)
		inode->locks = mem_alloc(sizeof *inode->locks);
	return inode->locks;
}
