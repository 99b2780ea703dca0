#include "platform/debug/backtrace.h"

#define UNW_LOCAL_ONLY
#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <libunwind.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/host.h"
#include "base/log.h"

#define MAX_FRAMES 48

// libunwind's own search for names opens files, so the symbol table is read from this mapping instead.
static const char *program_file;

void backtrace_prepare(void)
{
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
	Dl_info place, program;
	if (!dladdr((void *)address, &place) || !dladdr(&program_file, &program)) {
		log_error("  #%-2d %#lx", depth, address);
		return;
	}
	uint64_t offset = address - (uintptr_t)place.dli_fbase;
	const char *name = place.dli_sname;
	if (program_file && place.dli_fbase == program.dli_fbase)
		name = function_at(offset);
	log_error("  #%-2d %s (%s+%#lx)", depth, name ? name : "?", basename(place.dli_fname), offset);
}

void backtrace_print(void *interrupted)
{
	unw_context_t here;
	unw_cursor_t cursor;
	if (!interrupted && unw_getcontext(&here) < 0)
		return;
	if (unw_init_local2(&cursor, interrupted ? interrupted : &here,
			    interrupted ? UNW_INIT_SIGNAL_FRAME : 0) < 0)
		return;

	for (int depth = 0; depth < MAX_FRAMES; depth++) {
		unw_word_t address;
		if (unw_get_reg(&cursor, UNW_REG_IP, &address) < 0)
			return;
		// A return address can lie just past the end of the function that made the call.
		print_frame(depth, depth == 0 ? address : address - 1);
		if (unw_step(&cursor) <= 0)
			return;
	}
}
