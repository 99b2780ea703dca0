#include "tests/fuzz/fake_platform.h"

#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "base/ref.h"

#define FPU_SIZE 1024
// Outside the window nothing can be read, and this much can be written, and is dropped, for each syscall:
// enough for exec and signal frames, but not for a read of gigabytes.
#define DROPPED_WRITES_MAX (256 * KIB)

struct space {
	struct ref ref;
};

struct context {
	struct space *space;
	struct registers registers;
	bool interrupted, killed;
};

struct fake_workload fake_workload;
static size_t dropped;

const struct platform_layout *platform_layout(void)
{
	static const struct platform_layout layout = {.start = 0x10000, .end = 0x7f0000000000};
	return &layout;
}

static void check_range(uint64_t address, uint64_t length)
{
	const struct platform_layout *layout = platform_layout();
	ASSERT(address >= layout->start && address <= layout->end && length <= layout->end - address);
}

struct space *space_get(struct space *space)
{
	ref_get(&space->ref);
	return space;
}

void space_put(struct space *space)
{
	if (ref_put(&space->ref))
		mem_free(space);
}

static int make_context(struct space *shared, struct registers registers, struct context **out)
{
	fiber_yield();
	SCOPED_MEM struct context *context = mem_alloc(sizeof(*context));
	if (!context)
		return -ENOMEM;
	context->registers = registers;
	context->space =
		shared ? space_get(shared) : mem_copy(&(struct space){REF_ONE}, sizeof(struct space));
	if (!context->space)
		return -ENOMEM;
	*out = TAKE(context);
	return 0;
}

int context_create(struct context **out)
{
	return make_context(NULL, (struct registers){0}, out);
}

int context_clone(struct context *parent, bool same_space, struct context **out)
{
	return make_context(same_space ? parent->space : NULL, parent->registers, out);
}

void context_destroy(struct context *context)
{
	space_put(context->space);
	mem_free(context);
}

struct space *context_space(const struct context *context)
{
	return context->space;
}

void context_run(struct context *context, struct stop *stop)
{
	fiber_yield();
	fake_workload.runs++;
	dropped = 0;
	*stop = (struct stop){.kind = context->killed ? STOP_GONE : STOP_INTERRUPT};
	if (!context->killed && !context->interrupted)
		fake_workload.next_stop(stop, (int64_t)context->registers.rax);
	context->interrupted = false;
}

void context_interrupt(struct context *context)
{
	context->interrupted = true;
}

void context_kill(struct context *context)
{
	context->killed = true;
}

void context_set_result(struct context *context, int64_t result)
{
	context->registers.rax = (uint64_t)result;
}

struct registers *context_registers(struct context *context)
{
	return &context->registers;
}

size_t context_fpu_size(struct context *context)
{
	return FPU_SIZE;
}

void context_get_fpu(struct context *context, void *state)
{
	memset(state, 0, FPU_SIZE);
}

int context_set_fpu(struct context *context, const void *state)
{
	return 0;
}

void context_reset_fpu(struct context *context)
{
}

int context_change_memory(struct context *context, const struct memory_change *changes, size_t count,
			  size_t *done)
{
	fiber_yield();
	for (size_t i = 0; i < count; i++) {
		check_range(changes[i].address, changes[i].length);
		ASSERT((changes[i].address | changes[i].length) % GUEST_PAGE_SIZE == 0);
		if (changes[i].kind == MEMORY_REMAP)
			check_range(changes[i].new_address, changes[i].new_length);
	}
	if (done)
		*done = count;
	return 0;
}

int context_resident_pages(struct context *context, uint64_t address, size_t pages, uint8_t *out)
{
	check_range(address, pages * GUEST_PAGE_SIZE);
	memset(out, 1, pages);
	return 0;
}

int context_swap_word(struct context *context, uint64_t address, uint32_t expected, uint32_t desired,
		      uint32_t *found)
{
	fiber_yield();
	if (space_read(context->space, address, found, sizeof(*found)) != sizeof(*found))
		return -EFAULT;
	if (*found == expected)
		space_write(context->space, address, &desired, sizeof(desired));
	return 0;
}

static size_t bytes_in_window(uint64_t address, size_t size)
{
	check_range(address, size);
	uint64_t offset = address - FAKE_WINDOW_ADDRESS;
	return offset < FAKE_WINDOW_SIZE ? min_size(size, FAKE_WINDOW_SIZE - offset) : 0;
}

size_t space_read(struct space *space, uint64_t address, void *data, size_t size)
{
	size = bytes_in_window(address, size);
	if (size)
		memcpy(data, &fake_workload.window[address - FAKE_WINDOW_ADDRESS], size);
	return size;
}

size_t space_write(struct space *space, uint64_t address, const void *data, size_t size)
{
	size_t kept = bytes_in_window(address, size);
	if (kept) {
		memcpy(&fake_workload.window[address - FAKE_WINDOW_ADDRESS], data, kept);
		return kept;
	}
	size = min_size(size, DROPPED_WRITES_MAX - dropped);
	dropped += size;
	return size;
}

size_t context_read(struct context *context, uint64_t address, void *data, size_t size)
{
	return space_read(context->space, address, data, size);
}

void context_forget_peeked(struct context *context)
{
}

size_t context_peek(struct context *context, uint64_t address, void *data, size_t size)
{
	return 0;
}

size_t context_write_later(struct context *context, uint64_t address, const void *data, size_t size)
{
	return space_write(context->space, address, data, size);
}

void platform_set_usage_meter(usage_meter *meter)
{
}

void context_own_usage(struct context *context, struct usage *out)
{
	context_usage(context, true, out);
}

void context_usage(struct context *context, bool detail, struct usage *out)
{
	fiber_yield();
	*out = (struct usage){0};
}

bool context_run_after_change(struct context *context, const struct memory_change *change, struct stop *stop)
{
	if (context->interrupted || context_change_memory(context, change, 1, NULL))
		return false;
	context_run(context, stop);
	return true;
}

struct answers *context_answers(struct context *context)
{
	return NULL;
}

void *context_content_room(struct context *context)
{
	panic("this platform has no answers");
}

void platform_announce(const struct announcement *announcement)
{
	panic("this platform has no answers");
}

struct epochs platform_epochs(void)
{
	return (struct epochs){0};
}

void platform_next_epoch(bool is_settled)
{
}

uint64_t platform_ticks_after(nanos duration)
{
	return 0;
}
