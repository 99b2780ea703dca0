// Growing arrays that are just a pointer and a count.
#pragma once

#include <errno.h>

#include "base/macros.h"

// Makes room for `count` items in the array that `pointer` points to. Sizes are rounded up to a power of two,
// so growing one item at a time is linear. 0 or -ENOMEM.
MUST_CHECK int array_reserve(void *pointer, size_t count, size_t item_size);

// Adds `item` at the end. 0 or -ENOMEM.
#define array_append(items, count, item) \
	(array_reserve(&(items), (count) + 1, sizeof(*(items))) < 0 ? -ENOMEM \
								    : ((items)[(count)++] = (item), 0))
