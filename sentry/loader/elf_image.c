#include "sentry/loader/elf_image.h"

#include <errno.h>
#include <gelf.h>
#include <string.h>

#include "base/alloc.h"
#include "sentry/loader/x86_64.h"
#include "sentry/mm/copy.h"
#include "sentry/mm/map.h"
#include "sentry/vfs/file.h"

#define HEADERS_MAX_SIZE (64 * KIB)
// A larger one is taken as a mistake, and not followed.
#define ALIGNMENT_MAX GIB

// libelf sees only bytes that have been read already, so it never waits for a file.
struct source {
	struct task *task;
	struct file *file;
	const struct file_head *head;
};

int file_head_read(struct file_head *head, struct task *task, struct file *file)
{
	*head = (struct file_head){0};
	long length = file_read_at(file, task, head->bytes, sizeof(head->bytes), 0);
	if (length < 0)
		return (int)length;
	head->length = (size_t)length;
	return 0;
}

static int read_exactly(const struct source *source, void *data, size_t size, uint64_t offset)
{
	if (offset > INT64_MAX - size)
		return -ENOEXEC;
	if (offset + size <= source->head->length) {
		memcpy(data, source->head->bytes + offset, size);
		return 0;
	}
	long length = file_read_at(source->file, source->task, data, size, (off_t)offset);
	if (length < 0)
		return (int)length;
	return (size_t)length == size ? 0 : -ENOEXEC;
}

static int read_file_header(const struct source *source, GElf_Ehdr *header)
{
	Elf64_Ehdr raw;
	if (source->head->length < sizeof(raw))
		return -ENOEXEC;
	memcpy(&raw, source->head->bytes, sizeof(raw));
	if (raw.e_ident[EI_CLASS] != ELFCLASS64 || raw.e_ident[EI_DATA] != ELFDATA2LSB)
		return -ENOEXEC;
	// Running a program takes no sections, and libelf would allocate for as many as the file claims.
	raw.e_shoff = 0;
	raw.e_shnum = 0;

	elf_version(EV_CURRENT);
	Elf *elf = elf_memory((char *)&raw, sizeof(raw));
	bool decoded = elf_kind(elf) == ELF_K_ELF && gelf_getehdr(elf, header);
	elf_end(elf);
	if (!decoded || (header->e_type != ET_EXEC && header->e_type != ET_DYN) ||
	    header->e_machine != MACHINE_ELF_TYPE || header->e_phentsize != sizeof(Elf64_Phdr) ||
	    header->e_phnum == 0 || header->e_phnum > HEADERS_MAX_SIZE / sizeof(Elf64_Phdr))
		return -ENOEXEC;
	return 0;
}

static int read_program_headers(struct elf_image *image, const struct source *source, const GElf_Ehdr *header)
{
	size_t size = header->e_phnum * sizeof(Elf64_Phdr);
	image->headers = mem_alloc_raw(size);
	if (!image->headers)
		return -ENOMEM;
	int error = read_exactly(source, image->headers, size, header->e_phoff);
	if (error)
		return error;
	Elf_Data table = {
		.d_buf = image->headers, .d_type = ELF_T_PHDR, .d_version = EV_CURRENT, .d_size = size};
	if (!elf64_xlatetom(&table, &table, header->e_ident[EI_DATA]))
		return -ENOEXEC;
	image->header_count = header->e_phnum;
	return 0;
}

static int read_interpreter(struct elf_image *image, const struct source *source, const Elf64_Phdr *segment)
{
	if (segment->p_filesz < 2 || segment->p_filesz > PATH_MAX)
		return -ENOEXEC;
	image->interpreter = mem_alloc(segment->p_filesz);
	if (!image->interpreter)
		return -ENOMEM;
	int error = read_exactly(source, image->interpreter, segment->p_filesz, segment->p_offset);
	if (error)
		return error;
	return image->interpreter[segment->p_filesz - 1] == '\0' ? 0 : -ENOEXEC;
}

static bool file_reaches(const struct source *source, uint64_t end)
{
	// The size on record is nearly always right, and asking again may take a call to the gofer.
	struct attributes attributes = file_inode(source->file)->attributes;
	if (end > (uint64_t)attributes.size &&
	    path_attributes(source->task, &source->file->path, &attributes))
		return false;
	return end <= (uint64_t)attributes.size;
}

static int add_segment(struct elf_image *image, const struct source *source, const Elf64_Phdr *segment,
		       uint64_t headers_offset)
{
	if (segment->p_filesz > segment->p_memsz ||
	    !user_range_is_valid(uaddr_of(segment->p_vaddr), segment->p_memsz))
		return -ENOEXEC;
	uint64_t file_end;
	if (segment->p_filesz > 0 && (!is_page_aligned(segment->p_vaddr - segment->p_offset) ||
				      add_overflows(segment->p_offset, segment->p_filesz, &file_end) ||
				      !file_reaches(source, file_end)))
		return -ENOEXEC;

	image->start = min_size(image->start, page_down(segment->p_vaddr));
	image->end = max_size(image->end, page_up(segment->p_vaddr + segment->p_memsz));
	if (__builtin_popcountl(segment->p_align) == 1 && segment->p_align <= ALIGNMENT_MAX)
		image->alignment = max_size(image->alignment, segment->p_align);
	if (headers_offset >= segment->p_offset && headers_offset - segment->p_offset < segment->p_filesz)
		image->headers_address = segment->p_vaddr + (headers_offset - segment->p_offset);
	return 0;
}

int elf_image_read(struct elf_image *image, struct task *task, struct file *file,
		   const struct file_head *head)
{
	const struct source source = {task, file, head};
	GElf_Ehdr header;
	int error = read_file_header(&source, &header);
	if (error)
		return error;
	*image = (struct elf_image){
		.file = file_get(file),
		.relocatable = header.e_type == ET_DYN,
		.entry = header.e_entry,
		.start = UINT64_MAX,
		.alignment = GUEST_PAGE_SIZE,
	};
	error = read_program_headers(image, &source, &header);
	for (size_t i = 0; !error && i < image->header_count; i++) {
		const Elf64_Phdr *segment = &image->headers[i];
		if (segment->p_type == PT_LOAD)
			error = add_segment(image, &source, segment, header.e_phoff);
		else if (segment->p_type == PT_INTERP && !image->interpreter)
			error = read_interpreter(image, &source, segment);
		else if (segment->p_type == PT_GNU_STACK)
			image->executable_stack = segment->p_flags & PF_X;
	}
	if (error)
		return error;
	return image->start < image->end ? 0 : -ENOEXEC;
}

void elf_image_release(struct elf_image *image)
{
	mem_free(image->headers);
	mem_free(image->interpreter);
	file_put(image->file);
	*image = (struct elf_image){0};
}
