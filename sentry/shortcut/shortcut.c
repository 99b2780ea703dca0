// Trampolines lie in a page of their own, near the code but where mmap never hands out addresses. The page
// describes itself, so a fork inherits its shortcuts with no record in the Sentry.
#include "sentry/shortcut/shortcut.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "sentry/mm/backing.h"
#include "sentry/mm/map.h"
#include "sentry/mm/placement.h"
#include "sentry/shortcut/trampoline.h"
#include "sentry/task/task.h"

#define PAGE_MARK 0x74756374726f6873ULL
#define CODE (PROT_READ | PROT_EXEC)

enum {
	CACHE_LINE = 64,
	PAGE_DISTANCE =
		16 * GUEST_PAGE_SIZE, // from the neighbour, so that neither is taken for part of the other
	TRAMPOLINES_PER_PAGE = GUEST_PAGE_SIZE / sizeof(struct trampoline),
};

// In the place of the page's first trampoline.
struct page_header {
	uint64_t mark;
	uint64_t used;
};

// These need the registers, which a trap brings along. Unwinders also know rt_sigreturn by its bytes.
static bool better_trapped(uint64_t number)
{
	return number == SYS_rt_sigreturn || number == SYS_clone || number == SYS_clone3 ||
	       number == SYS_fork || number == SYS_vfork || number == SYS_execve || number == SYS_execveat ||
	       number == SYS_arch_prctl || number == SYS_sigaltstack;
}

// Generated code is left alone: its owner may read or rewrite it.
static bool is_program_code(const struct area *area, uint64_t site)
{
	return area && area->is.backing && area->is.protection == CODE &&
	       area->is.start <= site - SITE_BYTES && !(area->is.flags & (AREA_SHARED | AREA_SEALED));
}

// Below the program for its own code, and above all mappings for a library's.
static uint64_t page_for(struct mm *mm, const struct area *area)
{
	if (area->is.end <= mm->image.code_start || area->is.start >= mm->image.code_end)
		return page_up(mm->search_top) + PAGE_DISTANCE;
	while (area_previous(area) && area_previous(area)->is.backing &&
	       area_previous(area)->is.end == area->is.start)
		area = area_previous(area);
	return area->is.start - PAGE_DISTANCE;
}

static bool read_header(struct mm *mm, uint64_t page, struct page_header *header)
{
	const struct area *area = area_at(mm, page);
	return area && !area->is.backing && area->is.protection == CODE &&
	       mapping_length(&area->is) == GUEST_PAGE_SIZE &&
	       mm_read(mm, uaddr_of(page), header, sizeof *header) == sizeof *header &&
	       header->mark == PAGE_MARK;
}

// Only the host is told, since the map ends up as it was. Other threads go on running the code meanwhile.
static int set_protection(struct task *task, uint64_t page, uint64_t origin, int protection)
{
	uint64_t start = page_down(origin), end = page_up(origin + JUMP_SIZE);
	const struct memory_change changes[] = {
		{.kind = MEMORY_PROTECT,
		 .address = page,
		 .length = GUEST_PAGE_SIZE,
		 .protection = protection},
		{.kind = MEMORY_PROTECT, .address = start, .length = end - start, .protection = protection},
	};
	return context_change_memory(task->context, changes, ARRAY_SIZE(changes), NULL);
}

// Another thread may reach the instruction at any moment, and must find the old one, the hold or the new one.
static void write_jump_atomically(struct task *task, uint64_t origin, const uint8_t *old, const uint8_t *jump)
{
	uint32_t before, held, after, found;
	memcpy(&before, old, sizeof before);
	memcpy(&after, jump, sizeof after);
	memcpy(&held, jump, sizeof held);
	memcpy(&held, hold_instruction, sizeof hold_instruction);
	if (context_swap_word(task->context, origin, before, held, &found) || found != before)
		return;
	mm_write(task->mm, uaddr_of(origin + sizeof held), jump + sizeof held, JUMP_SIZE - sizeof held);
	if (context_swap_word(task->context, origin, held, after, &found))
		mm_write(task->mm, uaddr_of(origin), jump, JUMP_SIZE);
}

void shortcut_install(struct task *task, uint64_t site, uint64_t number)
{
	if (better_trapped(number))
		return;
	SCOPED_MM_LOCK struct mm *mm = mm_lock(task->mm);
	const struct area *area = area_at(mm, site - 1);
	uint8_t code[SITE_BYTES];
	if (!is_program_code(area, site) ||
	    mm_read(mm, uaddr_of(site - SITE_BYTES), code, SITE_BYTES) != SITE_BYTES)
		return;

	uint64_t page = page_for(mm, area);
	struct page_header header = {PAGE_MARK, 1};
	bool first = placement_check_fixed(page, GUEST_PAGE_SIZE) == 0 &&
		     area_range_is_free(mm, page, page + GUEST_PAGE_SIZE);
	if (!first && (!read_header(mm, page, &header) || header.used >= TRAMPOLINES_PER_PAGE))
		return;

	struct trampoline trampoline;
	uint8_t jump[JUMP_SIZE];
	uint64_t address = page + header.used++ * sizeof trampoline;
	if (!trampoline_build(code, site, number, address, platform_layout()->shortcut_entry, &trampoline,
			      jump))
		return;
	uint64_t origin = trampoline_original(&trampoline, address, 0);
	bool alone = mm->ref.count == 1;
	if (!alone && origin % CACHE_LINE > CACHE_LINE - sizeof(uint32_t))
		return;
	struct mapping mapping = {.start = page, .end = page + GUEST_PAGE_SIZE, .protection = CODE};
	if (first && map_install(task, mapping, false))
		return;

	if (set_protection(task, page, origin, CODE | PROT_WRITE) == 0 &&
	    mm_write(mm, uaddr_of(page), &header, sizeof header) == sizeof header &&
	    mm_write(mm, uaddr_of(address), &trampoline, sizeof trampoline) == sizeof trampoline) {
		if (alone)
			mm_write(mm, uaddr_of(origin), jump, JUMP_SIZE);
		else
			write_jump_atomically(task, origin, code + SITE_BYTES - (site - origin), jump);
	}
	if (set_protection(task, page, origin, CODE))
		context_kill(task->context);
}

void shortcut_step_out(struct task *task)
{
	if (!platform_layout()->shortcut_entry)
		return;
	struct registers *registers = context_registers(task->context);
	struct page_header header;
	struct trampoline trampoline;
	uint64_t address = align_down(registers->rip, sizeof trampoline);
	if (read_header(task->mm, page_down(address), &header) &&
	    mm_read(task->mm, uaddr_of(address), &trampoline, sizeof trampoline) == sizeof trampoline)
		registers->rip = trampoline_original(&trampoline, address, registers->rip - address);
}
