#include "sentry/task/core_dump.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/procfs.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "sentry/mm/mm.h"
#include "sentry/task/cpu.h"
#include "sentry/task/session.h"
#include "sentry/vfs/file.h"

// Whatever the limit: nothing can interrupt a dump, and some programs reserve terabytes.
#define MAX_CORE_SIZE GIB
#define CHUNK_SIZE (64 * KIB)

static void pad_to(struct buffer *buffer, size_t alignment)
{
	while (buffer->length % alignment && !buffer->failed)
		buffer_add_u8(buffer, 0);
}

static void add_note(struct buffer *notes, uint32_t type, const void *content, size_t size)
{
	static const char owner[] = "CORE";
	Elf64_Nhdr header = {sizeof owner, (uint32_t)size, type};
	buffer_add(notes, &header, sizeof header);
	buffer_add(notes, owner, sizeof owner);
	pad_to(notes, sizeof(uint32_t));
	buffer_add(notes, content, size);
	pad_to(notes, sizeof(uint32_t));
}

static void add_notes(struct buffer *notes, struct task *task, const siginfo_t *info)
{
	struct user_regs_struct registers =
		cpu_export_registers(context_registers(task->context), task->syscall_number);
	struct elf_prstatus status;
	memset(&status, 0, sizeof status);
	status.pr_info.si_signo = status.pr_cursig = (short)info->si_signo;
	status.pr_sighold = task->signals.blocked;
	status.pr_pid = task->tid;
	status.pr_ppid = process_parent_pid(task->process);
	status.pr_pgrp = task->process->group->id;
	status.pr_sid = process_session(task->process)->id;
	memcpy(status.pr_reg, &registers, sizeof status.pr_reg);
	add_note(notes, NT_PRSTATUS, &status, sizeof status);
	add_note(notes, NT_SIGINFO, info, sizeof *info);
	const struct mm_image *image = &task->mm->image;
	add_note(notes, NT_AUXV, image->auxv, image->auxv_words * sizeof image->auxv[0]);
}

// A debugger finds a program's code in its file. What the loader made read-only after relocating it cannot be
// told from the rest, so all other private memory goes in.
static bool worth_dumping(const struct mm_region *region)
{
	if (!(region->protection & PROT_READ))
		return false;
	return !region->file || !(region->shared || region->protection & PROT_EXEC);
}

// Their offsets count from the end of the headers.
static void add_segments(struct buffer *segments, struct mm *mm)
{
	struct mm_region region = {0};
	uint64_t offset = 0;
	for (size_t count = 1; count < PN_XNUM - 1 && mm_next_region(mm, region.end, &region); count++) {
		Elf64_Phdr segment = {
			.p_type = PT_LOAD,
			.p_flags = (region.protection & PROT_READ ? PF_R : 0) |
				   (region.protection & PROT_WRITE ? PF_W : 0) |
				   (region.protection & PROT_EXEC ? PF_X : 0),
			.p_offset = offset,
			.p_vaddr = region.start,
			.p_filesz = worth_dumping(&region) ? region.end - region.start : 0,
			.p_memsz = region.end - region.start,
			.p_align = GUEST_PAGE_SIZE,
		};
		buffer_add(segments, &segment, sizeof segment);
		offset += segment.p_filesz;
	}
}

// The ELF header, the program headers and the notes, padded to a page.
static void build_head(struct buffer *head, struct task *task, const siginfo_t *info)
{
	SCOPED_BUFFER struct buffer notes = {0}, segments = {0};
	add_notes(&notes, task, info);
	add_segments(&segments, task->mm);
	size_t count = segments.length / sizeof(Elf64_Phdr);
	Elf64_Ehdr header = {
		.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
		.e_type = ET_CORE,
		.e_machine = MACHINE_ELF,
		.e_version = EV_CURRENT,
		.e_phoff = sizeof header,
		.e_ehsize = sizeof header,
		.e_phentsize = sizeof(Elf64_Phdr),
		.e_phnum = (uint16_t)(count + 1),
	};
	Elf64_Phdr note_segment = {.p_type = PT_NOTE, .p_filesz = notes.length};
	note_segment.p_offset = sizeof header + sizeof note_segment + segments.length;
	for (size_t i = 0; i < count; i++)
		((Elf64_Phdr *)segments.data)[i].p_offset +=
			align_up(note_segment.p_offset + notes.length, GUEST_PAGE_SIZE);

	buffer_add(head, &header, sizeof header);
	buffer_add(head, &note_segment, sizeof note_segment);
	buffer_add(head, buffer_text(&segments), segments.length);
	buffer_add(head, buffer_text(&notes), notes.length);
	pad_to(head, GUEST_PAGE_SIZE);
	head->failed |= notes.failed || segments.failed;
}

static bool write_at(struct task *task, struct file *file, void *data, size_t size, uint64_t at)
{
	struct io io = io_from_local(task, data, size);
	off_t offset = (off_t)at;
	return file_write(file, &io, &offset, 0) == (long)size;
}

// False once nothing more can be written.
static bool write_segment(struct task *task, struct file *file, const Elf64_Phdr *segment, uint64_t limit)
{
	char chunk[CHUNK_SIZE];
	for (uint64_t done = 0; done < segment->p_filesz; done += sizeof chunk) {
		uint64_t at = segment->p_offset + done;
		size_t size = min_size(segment->p_filesz - done, sizeof chunk);
		size_t copied = mm_read(task->mm, uaddr_of(segment->p_vaddr + done), chunk, size);
		memset(chunk + copied, 0, size - copied);
		if (at + size > limit || !write_at(task, file, chunk, size, at))
			return false;
		fiber_yield();
	}
	return true;
}

// One that was cut short still counts, as on Linux.
static bool write_core(struct task *task, const siginfo_t *info, uint64_t limit)
{
	SCOPED_BUFFER struct buffer head = {0};
	build_head(&head, task, info);
	SCOPED_FILE struct file *file = NULL;
	int flags = O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_NONBLOCK;
	if (head.failed || path_open(location_at_cwd(task, "core"), flags, S_IRUSR | S_IWUSR, &file) < 0)
		return false;
	if (!file->ops->positioned || !write_at(task, file, head.data, min_size(head.length, limit), 0))
		return false;

	const Elf64_Ehdr *header = (const void *)head.data;
	const Elf64_Phdr *segments = (const void *)(header + 1);
	for (size_t i = 1; i < header->e_phnum && write_segment(task, file, &segments[i], limit); i++)
		continue;
	return true;
}

void core_dump_and_end(struct task *task, const siginfo_t *info)
{
	struct process *process = task->process;
	uint64_t limit = min_size(task_limit(task, RLIMIT_CORE), MAX_CORE_SIZE);
	bool wanted = !process->exiting && process->dumpable && limit >= GUEST_PAGE_SIZE;
	process_kill(process, info->si_signo);
	if (wanted && write_core(task, info, limit))
		process->exit_status |= WCOREFLAG;
}
