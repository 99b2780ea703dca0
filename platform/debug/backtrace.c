#include "platform/debug/backtrace.h"

#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/host.h"
#include "base/log.h"
#include "platform/debug/frames.h"

#define MAX_FRAMES 48

extern const char program_start[] __asm__("__executable_start"), etext[];

// libunwind's own search for names opens files, so the symbol table is read from this mapping instead.
static const char *program_file;
static bool is_stripped;

void backtrace_do_without_names(void)
{
	is_stripped = true;
}

void backtrace_prepare(void)
{
	if (is_stripped)
		return;
	SCOPED_FD int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	struct stat status;
	if (fd < 0 || fstat(fd, &status) < 0)
		return;
	void *mapping = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (mapping != MAP_FAILED)
		program_file = mapping;
}

// The function of our own program that covers `offset`; NULL if the file was stripped.
static const char *function_at(uint64_t offset)
{
	const Elf64_Ehdr *header = (const void *)program_file;
	const Elf64_Shdr *sections = (const void *)(program_file + header->e_shoff);
	for (const Elf64_Shdr *table = sections; table < sections + header->e_shnum; table++) {
		if (table->sh_type != SHT_SYMTAB)
			continue;
		const Elf64_Sym *symbols = (const void *)(program_file + table->sh_offset);
		const char *names = program_file + sections[table->sh_link].sh_offset;
		for (size_t i = 0; i < table->sh_size / sizeof *symbols; i++) {
			if (ELF64_ST_TYPE(symbols[i].st_info) == STT_FUNC &&
			    offset - symbols[i].st_value < symbols[i].st_size)
				return names + symbols[i].st_name;
		}
	}
	return NULL;
}

static void print_frame(int depth, uintptr_t address)
{
	// Our own program is told by the linker's marks, since dladdr knows nothing in a static one.
	Dl_info place = {.dli_fname = program_invocation_short_name, .dli_fbase = (void *)program_start};
	if (address >= (uintptr_t)program_start && address < (uintptr_t)etext) {
		place.dli_sname = program_file ? function_at(address - (uintptr_t)program_start) : NULL;
	} else if (!dladdr((void *)address, &place)) {
		log_error("  #%-2d %#lx", depth, address);
		return;
	}
	log_error("  #%-2d %s (%s+%#lx)", depth, place.dli_sname ? place.dli_sname : "?",
		  basename(place.dli_fname), address - (uintptr_t)place.dli_fbase);
}

static bool visit_frame(int depth, uintptr_t address)
{
	print_frame(depth, address);
	return depth + 1 < MAX_FRAMES;
}

void backtrace_print(void *interrupted)
{
	frames_walk(interrupted, visit_frame);
}
