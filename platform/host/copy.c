// Reaching the workload's memory.
#include <sys/uio.h>

#include "platform/host/backend.h"

static size_t transfer(struct space *space, uint64_t address, void *data, size_t size, bool writing)
{
	struct context *stub = list_first(&space->stubs, struct context, in_space);
	if (!stub || !size)
		return 0;
	struct iovec local = {data, size}, remote = {(void *)address, size};
	ssize_t copied = writing ? process_vm_writev(stub->pid, &local, 1, &remote, 1, 0)
				 : process_vm_readv(stub->pid, &local, 1, &remote, 1, 0);
	return copied < 0 ? 0 : (size_t)copied;
}

size_t space_read(struct space *space, uint64_t address, void *data, size_t size)
{
	if (backend->settle)
		backend->settle(space, address, size);
	return transfer(space, address, data, size, false);
}

size_t space_write_directly(struct space *space, uint64_t address, const void *data, size_t size)
{
	return transfer(space, address, (void *)data, size, true);
}

size_t space_write(struct space *space, uint64_t address, const void *data, size_t size)
{
	if (backend->settle)
		backend->settle(space, address, size);
	return space_write_directly(space, address, data, size);
}

size_t context_peek(struct context *context, uint64_t address, void *data, size_t size)
{
	return backend->peek ? backend->peek(context, address, data, size) : 0;
}

void context_forget_peeked(struct context *context)
{
	if (backend->forget_peeked)
		backend->forget_peeked(context);
}

size_t context_read(struct context *context, uint64_t address, void *data, size_t size)
{
	size_t peeked = context_peek(context, address, data, size);
	return peeked + space_read(context->space, address + peeked, (char *)data + peeked, size - peeked);
}

size_t context_write_later(struct context *context, uint64_t address, const void *data, size_t size)
{
	if (backend->write_later && backend->write_later(context, address, data, size))
		return size;
	return space_write(context->space, address, data, size);
}
