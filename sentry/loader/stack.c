#include "sentry/loader/stack.h"

#include <errno.h>
#include <string.h>

#include "sentry/loader/x86_64.h"
#include "sentry/mm/mm.h"
#include "sentry/task/credentials.h"

#define CLOCK_TICKS_PER_SECOND 100

// The addresses of what the auxiliary vector points to.
struct extras {
	uint64_t random_bytes, platform, path;
};

static void fill_auxiliary_vector(const struct program *program, const struct credentials *credentials,
				  const struct extras *extras)
{
	const struct machine_features *features = machine_features();
	const struct placed_image *main = &program->main;
	uint64_t vdso = platform_layout()->vdso;
	const uint64_t pairs[][2] = {
		{vdso ? AT_SYSINFO_EHDR : AT_IGNORE, vdso},
		{features->signal_stack_minimum ? AT_MINSIGSTKSZ : AT_IGNORE, features->signal_stack_minimum},
		{AT_HWCAP, features->capabilities},
		{AT_PAGESZ, GUEST_PAGE_SIZE},
		{AT_CLKTCK, CLOCK_TICKS_PER_SECOND},
		{AT_PHDR, main->elf.headers_address + main->bias},
		{AT_PHENT, sizeof(Elf64_Phdr)},
		{AT_PHNUM, main->elf.header_count},
		{AT_BASE, program->interpreter.bias},
		{AT_FLAGS, 0},
		{AT_ENTRY, main->elf.entry + main->bias},
		{AT_UID, credentials->uid},
		{AT_EUID, credentials->euid},
		{AT_GID, credentials->gid},
		{AT_EGID, credentials->egid},
		{AT_SECURE, credentials->uid != credentials->euid || credentials->gid != credentials->egid},
		{AT_RANDOM, extras->random_bytes},
		{AT_HWCAP2, features->more_capabilities},
		{AT_EXECFN, extras->path},
		{AT_PLATFORM, extras->platform},
		{AT_NULL, 0},
	};
	struct mm_image *image = &program->mm->image;
	_Static_assert(sizeof(pairs) <= sizeof(image->auxv), "the auxiliary vector must fit");
	memcpy(image->auxv, pairs, sizeof(pairs));
	image->auxv_words = 2 * ARRAY_SIZE(pairs);
}

// Adds a pointer to each string, as it will lie from `address` on, and then a null one.
static void add_pointers(struct buffer *stack, const struct packed_strings *list, uint64_t address)
{
	for (size_t offset = 0; offset < list->text.length; offset += strlen(list->text.data + offset) + 1)
		buffer_add_u64(stack, address + offset);
	buffer_add_u64(stack, 0);
}

int stack_build(struct program *program, const struct credentials *credentials, const char *path,
		const struct exec_arguments *arguments)
{
	static const char padding[MACHINE_STACK_ALIGNMENT];
	const struct packed_strings *words = &arguments->arguments;
	const struct packed_strings *variables = &arguments->environment;
	struct mm_image *image = &program->mm->image;
	size_t path_size = strlen(path) + 1;

	struct extras extras = {.path = program->stack_top - sizeof(uint64_t) - path_size};
	image->environment_end = extras.path;
	image->environment_start = image->environment_end - variables->text.length;
	image->arguments_end = image->environment_start;
	image->arguments_start = image->arguments_end - words->text.length;
	extras.platform = image->arguments_start - sizeof(MACHINE_PLATFORM);
	extras.random_bytes = extras.platform - PROGRAM_RANDOM_BYTES;
	fill_auxiliary_vector(program, credentials, &extras);

	struct buffer *stack = &program->stack;
	buffer_add_u64(stack, words->count);
	add_pointers(stack, words, image->arguments_start);
	add_pointers(stack, variables, image->environment_start);
	buffer_add(stack, image->auxv, image->auxv_words * sizeof(uint64_t));
	image->stack_start = align_down(extras.random_bytes - stack->length, MACHINE_STACK_ALIGNMENT);
	buffer_add(stack, padding, extras.random_bytes - stack->length - image->stack_start);
	buffer_add(stack, program->random_bytes, PROGRAM_RANDOM_BYTES);
	buffer_add(stack, MACHINE_PLATFORM, sizeof(MACHINE_PLATFORM));
	buffer_add(stack, buffer_text(&words->text), words->text.length);
	buffer_add(stack, buffer_text(&variables->text), variables->text.length);
	buffer_add(stack, path, path_size);
	buffer_add_u64(stack, 0);
	return stack->failed ? -ENOMEM : 0;
}
