#include "base/array.h"

#include "base/alloc.h"
#include "base/checked.h"

int array_reserve(void *pointer, size_t count, size_t item_size)
{
	void **items = pointer;
	size_t capacity = 4;
	while (capacity < count)
		if (mul_overflows(capacity, 2, &capacity))
			return -ENOMEM;
	size_t size;
	if (mul_overflows(capacity, item_size, &size))
		return -ENOMEM;
	// Some allocators copy even then.
	size_t room = mem_size_of(*items);
	if (room >= size && room / 2 < size)
		return 0;
	void *resized = mem_resize(*items, size);
	if (!resized)
		return -ENOMEM;
	*items = resized;
	return 0;
}
