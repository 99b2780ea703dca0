// For a file that the host cannot page itself. Its mappings are made from a memory file, which the pager
// fills before a range is mapped, and from which it writes stores back. Each backing has a pager of its own.
#pragma once

#include "base/macros.h"

// All three sleep.
struct pager {
	// Before the range is mapped. `for_stores` if a shared mapping of it is about to be writable.
	int (*prepare)(struct pager *pager, uint64_t offset, uint64_t length, bool for_stores);
	// As msync with MS_SYNC.
	int (*sync)(struct pager *pager, uint64_t offset, uint64_t length);
	// After the backing's last area; frees the pager.
	void (*release)(struct pager *pager);
};
