// The smallest ELF program, for tests to run and to spoil. It exits with TINY_STATUS.
#pragma once

#include <elf.h>
#include <stddef.h>
#include <sys/syscall.h>

#define TINY_STATUS 42
#define TINY_LOAD_ADDRESS 0x400000

struct tiny_program {
	Elf64_Ehdr header;
	Elf64_Phdr segments[2];
	char interpreter[16];
	unsigned char code[12];
};

// `type` is ET_EXEC or ET_DYN.
static inline struct tiny_program tiny_program(int type)
{
	uint64_t base = type == ET_EXEC ? TINY_LOAD_ADDRESS : 0;
	return (struct tiny_program){
		.header = {.e_ident = {ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
			   .e_type = type,
			   .e_machine = EM_X86_64,
			   .e_version = EV_CURRENT,
			   .e_entry = base + offsetof(struct tiny_program, code),
			   .e_phoff = offsetof(struct tiny_program, segments),
			   .e_phentsize = sizeof(Elf64_Phdr),
			   .e_phnum = 2},
		.segments = {{PT_LOAD, PF_R | PF_X, .p_vaddr = base, .p_filesz = sizeof(struct tiny_program),
			      .p_memsz = sizeof(struct tiny_program)}},
		// mov $SYS_exit, %eax; mov $TINY_STATUS, %edi; syscall
		.code = {0xb8, SYS_exit, 0, 0, 0, 0xbf, TINY_STATUS, 0, 0, 0, 0x0f, 0x05},
	};
}
