// What an inode keeps for its locks and leases, made when the first is taken and freed with it.
#pragma once

#include "sentry/vfs/file.h"

struct inode_locks {
	struct list_node link;
	const struct inode *inode;
	struct list ranges; // by their start
	struct list wholes; // flock's
	struct list leases;
	struct fiber_mutex changing; // held while the host is asked
	struct wait_queue released;
};

// NULL if there is no memory.
struct inode_locks *inode_locks_of(struct inode *inode);
void inode_locks_free(struct inode *inode);
