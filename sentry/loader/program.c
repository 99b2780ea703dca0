#include "sentry/loader/program.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/random.h>

#include "base/alloc.h"
#include "sentry/loader/stack.h"
#include "sentry/loader/x86_64.h"
#include "sentry/mm/backing.h"
#include "sentry/mm/host_map.h"
#include "sentry/mm/map.h"
#include "sentry/mm/placement.h"
#include "sentry/task/identity.h"
#include "sentry/vfs/file.h"
#include "sentry/vfs/mount.h"

// How far each part is moved at random, as on Linux: the sanitizers' runtimes depend on these bounds.
#define STACK_SHIFT_RANGE (16 * GIB)
#define MAPPING_SHIFT_RANGE (1024 * GIB)
#define HEAP_SHIFT_RANGE (32 * MIB)

// The room kept for the stack to grow into, which also serves a program that raises its limit later.
#define STACK_ROOM_MIN (128 * MIB)
#define STACK_ROOM_MAX (256 * GIB)
// Left below the arguments, however low the limit is.
#define STACK_FIRST_SPARE (16 * KIB)

struct shifts {
	uint64_t stack, mappings, program, heap;
};

static int draw_shifts(struct program *program, const struct task *task, struct shifts *shifts)
{
	struct {
		struct shifts shifts;
		uint8_t bytes[PROGRAM_RANDOM_BYTES];
	} random;
	if (getrandom(&random, sizeof(random), 0) != sizeof(random))
		return -EAGAIN;
	memcpy(program->random_bytes, random.bytes, sizeof(random.bytes));
	if (task->personality & ADDR_NO_RANDOMIZE)
		random.shifts = (struct shifts){0};
	*shifts = (struct shifts){
		.stack = page_down(random.shifts.stack % STACK_SHIFT_RANGE),
		.mappings = page_down(random.shifts.mappings % MAPPING_SHIFT_RANGE),
		.program = page_down(random.shifts.program % MAPPING_SHIFT_RANGE),
		.heap = page_down(random.shifts.heap % HEAP_SHIFT_RANGE),
	};
	return 0;
}

// A later mapping replaces an earlier one where they overlap.
static int plan_mapping(struct mm *mm, struct mapping mapping)
{
	if (mapping.start >= mapping.end)
		return 0;
	int error = map_prepare(&mapping);
	if (error)
		return error;
	if (map_split(mm, mapping.start, mapping.end))
		return -ENOMEM;
	struct area *area = area_create(mapping);
	if (!area)
		return -ENOMEM;
	map_replace(mm, area);
	return 0;
}

static int protection_of(const Elf64_Phdr *segment)
{
	return (segment->p_flags & PF_R ? PROT_READ : 0) | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
	       (segment->p_flags & PF_X ? PROT_EXEC : 0);
}

static int plan_segment(struct mm *mm, struct backing *backing, const Elf64_Phdr *segment, uint64_t bias)
{
	uint64_t address = segment->p_vaddr + bias;
	uint64_t start = page_down(address);
	uint64_t file_end = segment->p_filesz ? page_up(address + segment->p_filesz) : start;
	uint64_t end = segment->p_memsz ? page_up(address + segment->p_memsz) : start;
	int protection = protection_of(segment);
	int error = plan_mapping(mm, (struct mapping){start, file_end, protection, .backing = backing,
						      .offset = page_down(segment->p_offset)});
	if (error)
		return error;
	return plan_mapping(
		mm, (struct mapping){file_end, end,
				     .protection = PROT_READ | PROT_WRITE | (protection & PROT_EXEC)});
}

// A relocatable image goes at `base`, or among the other mappings if that is 0.
static int plan_image(struct mm *mm, struct placed_image *image, uint64_t base)
{
	const struct elf_image *elf = &image->elf;
	uint64_t length = elf->end - elf->start;
	if (elf->relocatable) {
		uint64_t first = align_down(elf->start, elf->alignment);
		if (!base)
			base = placement_choose(mm, 0, elf->end - first + elf->alignment - GUEST_PAGE_SIZE,
						false);
		image->bias = align_up(base, elf->alignment) - first;
	}
	uint64_t start = elf->start + image->bias;
	if (placement_check_fixed(start, length) || !area_range_is_free(mm, start, start + length))
		return -ENOEXEC;

	SCOPED_BACKING struct backing *backing = NULL;
	int error = backing_from_file(elf->file, PROT_READ | PROT_EXEC, false, &backing);
	if (error || !backing)
		return error == -ENOMEM ? error : -ENOEXEC;
	for (size_t i = 0; !error && i < elf->header_count; i++) {
		if (elf->headers[i].p_type == PT_LOAD)
			error = plan_segment(mm, backing, &elf->headers[i], image->bias);
	}
	return error;
}

static void record_extents(struct mm_image *out, const struct placed_image *image)
{
	for (size_t i = 0; i < image->elf.header_count; i++) {
		const Elf64_Phdr *segment = &image->elf.headers[i];
		if (segment->p_type != PT_LOAD)
			continue;
		uint64_t start = segment->p_vaddr + image->bias;
		if (segment->p_flags & PF_X) {
			out->code_start = out->code_start ? min_size(out->code_start, start) : start;
			out->code_end = max_size(out->code_end, start + segment->p_filesz);
		}
		out->data_start = max_size(out->data_start, start);
		out->data_end = max_size(out->data_end, start + segment->p_filesz);
	}
}

static int plan_images(struct program *program, const struct shifts *shifts)
{
	struct mm *mm = program->mm;
	struct placed_image *main = &program->main;
	struct placed_image *interpreter = &program->interpreter;
	uint64_t program_base = page_down(platform_layout()->end / 3 * 2) + shifts->program;
	// A loader that is run by itself lies among the libraries, where a heap would have no room to grow.
	bool among_libraries = main->elf.relocatable && !interpreter->elf.file;
	int error = plan_image(mm, main, among_libraries ? 0 : program_base);
	if (!error && interpreter->elf.file)
		error = plan_image(mm, interpreter, 0);
	if (error)
		return error;

	const struct placed_image *first = interpreter->elf.file ? interpreter : main;
	program->entry = first->elf.entry + first->bias;
	record_extents(&mm->image, main);
	mm->image.heap_start = (among_libraries ? program_base : main->elf.end + main->bias) + shifts->heap;
	mm->image.heap_end = mm->image.heap_start;
	return program->entry < GUEST_ADDRESS_END ? 0 : -ENOEXEC;
}

static int plan_stack(struct program *program, uint64_t limit)
{
	uint64_t size = max_size(page_down(min_size(limit, STACK_FIRST_SIZE)),
				 page_up(program->stack.length) + STACK_FIRST_SPARE);
	struct mapping stack = {
		.start = program->stack_top - size,
		.end = program->stack_top,
		.protection = PROT_READ | PROT_WRITE | (program->main.elf.executable_stack ? PROT_EXEC : 0),
		.flags = AREA_GROWS_DOWN,
	};
	return area_range_is_free(program->mm, stack.start, stack.end) ? plan_mapping(program->mm, stack)
								       : -ENOEXEC;
}

static struct credentials *plan_credentials(const struct task *task, const struct file *file)
{
	const struct attributes *owner = &file_inode(file)->attributes;
	mode_t mode = file->path.mount->flags & MOUNT_SET_ID ? owner->mode : 0;
	return identity_plan_exec(task, mode & S_ISUID ? owner->uid : ID_UNCHANGED,
				  (mode & S_ISGID) && (mode & S_IXGRP) ? owner->gid : ID_UNCHANGED);
}

int program_plan(struct program *program, struct task *task, const char *path,
		 const struct exec_arguments *arguments)
{
	struct shifts shifts;
	int error = draw_shifts(program, task, &shifts);
	if (error)
		return error;
	struct mm *mm = program->mm = mm_create();
	program->credentials = plan_credentials(task, program->main.elf.file);
	if (!mm || !program->credentials)
		return -ENOMEM;

	uint64_t top = platform_layout()->end;
	uint64_t stack_limit = task_limit(task, RLIMIT_STACK);
	uint64_t stack_room = page_up(max_size(STACK_ROOM_MIN, min_size(stack_limit, STACK_ROOM_MAX)));
	program->stack_top = top - shifts.stack;
	mm->search_top = top - STACK_SHIFT_RANGE - stack_room - STACK_GUARD_GAP - shifts.mappings;
	mm->image.executable = file_get(program->main.elf.file);

	error = plan_images(program, &shifts);
	if (!error)
		error = stack_build(program, program->credentials, path, arguments);
	return error ? error : plan_stack(program, stack_limit);
}

// Code lies between two read-only parts of its file, which one call can map if the code's comes after it.
static bool stretch_over(struct memory_change *below, const struct memory_change *middle,
			 const struct memory_change *above)
{
	uint64_t distance = above->address - below->address;
	if (below->address + below->length != middle->address ||
	    middle->address + middle->length != above->address || below->fd < 0 || below->fd != above->fd ||
	    below->protection != above->protection || below->flags != above->flags ||
	    below->offset + distance != above->offset)
		return false;
	below->length = distance + above->length;
	return true;
}

static int map_everything(struct mm *mm, struct context *context, bool space_is_empty)
{
	SCOPED_MEM struct memory_change *changes = mem_alloc_array(mm->area_count + 1, sizeof(*changes));
	if (!changes)
		return -ENOMEM;
	const struct platform_layout *layout = platform_layout();
	size_t count = 0;
	if (!space_is_empty)
		changes[count++] = (struct memory_change){.kind = MEMORY_UNMAP,
							  .address = layout->start,
							  .length = layout->end - layout->start};
	size_t first = count;
	list_for_each(area, &mm->areas, struct area, link) {
		changes[count] = host_map_change(&area->is, false);
		if (count < first + 2 ||
		    !stretch_over(&changes[count - 2], &changes[count - 1], &changes[count]))
			count++;
	}
	return host_map_apply(context, changes, count);
}

// A segment's zeroed part may start inside the last page that comes from the file.
static int zero_tails(struct mm *mm, const struct placed_image *image)
{
	static const char zeros[GUEST_PAGE_SIZE];
	for (size_t i = 0; i < image->elf.header_count; i++) {
		const Elf64_Phdr *segment = &image->elf.headers[i];
		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W) || segment->p_filesz == 0 ||
		    segment->p_filesz == segment->p_memsz)
			continue;
		uint64_t start = segment->p_vaddr + image->bias + segment->p_filesz;
		size_t size = page_up(start) - start;
		if (mm_write(mm, uaddr_of(start), zeros, size) != size)
			return -EFAULT;
	}
	return 0;
}

int program_install(struct program *program, struct context *context, bool space_is_empty)
{
	struct mm *mm = program->mm;
	mm->space = space_get(context_space(context));
	int error = map_everything(mm, context, space_is_empty);
	if (error)
		return error;
	const struct buffer *stack = &program->stack;
	if (zero_tails(mm, &program->main) || zero_tails(mm, &program->interpreter) ||
	    context_write_later(context, mm->image.stack_start, stack->data, stack->length) != stack->length)
		return -EFAULT;
	machine_start_program(context, program->entry, mm->image.stack_start);
	return 0;
}

void program_release(struct program *program)
{
	buffer_free(&program->stack);
	credentials_put(program->credentials);
	mm_put(program->mm);
	elf_image_release(&program->main.elf);
	elf_image_release(&program->interpreter.elf);
}
