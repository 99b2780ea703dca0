// Reading and checking the headers of an ELF program. What this accepts can be mapped without further checks:
// no segment wraps, leaves the user half or reaches past the end of the file.
#pragma once

#include <elf.h>

#include "base/macros.h"

struct file;
struct task;

// Enough for the headers and the interpreter's name of nearly every program, so that one read is enough.
#define FILE_HEAD_SIZE 1024

// The first bytes of a file, padded with zeros.
struct file_head {
	char bytes[FILE_HEAD_SIZE];
	size_t length;
};

struct elf_image {
	struct file *file;
	bool relocatable;
	bool executable_stack;
	uint64_t entry;
	uint64_t headers_address; // of the program headers, once loaded
	uint64_t start, end;      // the pages that the segments span
	uint64_t alignment;
	Elf64_Phdr *headers;
	size_t header_count;
	char *interpreter; // NULL for a static program
};

MUST_CHECK int file_head_read(struct file_head *head, struct task *task, struct file *file);

// Fills a zeroed image, which is to be released even after a failure. -ENOEXEC for a malformed file. Sleeps.
MUST_CHECK int elf_image_read(struct elf_image *image, struct task *task, struct file *file,
			      const struct file_head *head);
// May sleep.
void elf_image_release(struct elf_image *image);
