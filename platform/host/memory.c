// Changes to an address space, as host calls for its stub to make.
#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "platform/host/backend.h"

static struct host_call remap_call(const struct memory_change *change)
{
	bool moves = change->new_address != change->address;
	int flags = moves ? MREMAP_MAYMOVE | MREMAP_FIXED | change->flags : 0;
	return (struct host_call){
		SYS_mremap,
		{change->address, change->length, change->new_length, (uint64_t)flags, change->new_address}};
}

static struct host_call call_for(const struct memory_change *change)
{
	uint64_t address = change->address, length = change->length;
	switch (change->kind) {
	case MEMORY_MAP:
		return (struct host_call){SYS_mmap,
					  {address, length, (uint64_t)change->protection,
					   (uint64_t)(change->flags | MAP_FIXED), (uint64_t)change->fd,
					   change->offset}};
	case MEMORY_UNMAP:
		return (struct host_call){SYS_munmap, {address, length}};
	case MEMORY_PROTECT:
		return (struct host_call){SYS_mprotect, {address, length, (uint64_t)change->protection}};
	case MEMORY_REMAP:
		return remap_call(change);
	case MEMORY_ADVISE:
		return (struct host_call){SYS_madvise, {address, length, (uint64_t)change->flags}};
	case MEMORY_SYNC:
		return (struct host_call){SYS_msync, {address, length, MS_SYNC}};
	}
	panic("unknown memory change %d", change->kind);
}

// What a stub reports may be anything; only errnos that reach the workload unchanged are believed.
static int error_in(int64_t result)
{
	return result >= 0 ? 0 : result >= -EHWPOISON ? (int)result : -EINVAL;
}

// Returns how many calls succeeded, and in *error why the next did not.
static size_t make_calls(struct context *context, const struct host_call *calls, size_t count,
			 int64_t *results, int *error)
{
	size_t made = context->dead ? 0 : backend->call(context, calls, count, results);
	for (size_t i = 0; i < made; i++) {
		*error = error_in(results[i]);
		if (*error)
			return i;
	}
	*error = made == count ? 0 : -ESRCH;
	return made;
}

int context_change_memory(struct context *context, const struct memory_change *changes, size_t count,
			  size_t *done)
{
	size_t applied = 0;
	int error = 0;
	while (applied < count && !error) {
		struct host_call calls[MAX_HOST_CALLS];
		int64_t results[MAX_HOST_CALLS];
		size_t batch = min_size(count - applied, MAX_HOST_CALLS);
		for (size_t i = 0; i < batch; i++)
			calls[i] = call_for(&changes[applied + i]);
		applied += make_calls(context, calls, batch, results, &error);
	}
	if (done)
		*done = applied;
	return error;
}

bool context_run_after_change(struct context *context, const struct memory_change *change, struct stop *stop)
{
	struct host_call call = call_for(change);
	return context_run_after(context, &call, stop);
}

int stub_query(struct context *context, struct host_call call, void *out, size_t size)
{
	// Where the scratch page is shared, clones use it too.
	if (backend->shares_scratch)
		fiber_mutex_lock(&stub_clone_mutex);
	int64_t result;
	int error;
	if (make_calls(context, &call, 1, &result, &error) &&
	    space_read(context->space, backend->scratch(context), out, size) != size)
		error = -EFAULT;
	if (backend->shares_scratch)
		fiber_mutex_unlock(&stub_clone_mutex);
	return error;
}

int context_resident_pages(struct context *context, uint64_t address, size_t pages, uint8_t *out)
{
	int error = 0;
	for (size_t done = 0; done < pages && !error; done += SCRATCH_SIZE) {
		size_t batch = min_size(pages - done, SCRATCH_SIZE);
		struct host_call call = {SYS_mincore,
					 {address + done * GUEST_PAGE_SIZE, batch * GUEST_PAGE_SIZE,
					  backend->scratch(context)}};
		error = stub_query(context, call, out + done, batch);
	}
	return error;
}

int context_swap_word(struct context *context, uint64_t address, uint32_t expected, uint32_t desired,
		      uint32_t *found)
{
	struct host_call call = {HOST_CALL_SWAP_WORD, {address, expected, desired}};
	int64_t result;
	int error;
	if (!make_calls(context, &call, 1, &result, &error))
		return -EFAULT;
	*found = (uint32_t)result;
	return 0;
}
