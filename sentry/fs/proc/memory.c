// The files that show a process's address space and what lies in it.
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "sentry/fs/proc/subject.h"
#include "sentry/fs/proc/tables.h"
#include "sentry/fs/synthetic/text_file.h"
#include "sentry/mm/mm.h"
#include "sentry/task/usage.h"

// The column at which a mapping's name starts.
#define NAME_COLUMN 73
#define LONGEST_ARGUMENTS (8 * MIB)

// ---- maps and smaps

static void add_region_name(struct buffer *out, struct task *reader, const struct mm_region *region)
{
	if (region->file)
		path_format(reader, &region->file->path, out);
	else
		buffer_add_text(out, region->name);
}

static dev_t region_device(const struct mm_region *region)
{
	return region->file ? file_inode(region->file)->attributes.device : 0;
}

static uint64_t region_inode(const struct mm_region *region)
{
	return region->file ? file_inode(region->file)->attributes.number : region->inode;
}

static void add_region(struct buffer *out, struct task *reader, const struct mm_region *region)
{
	size_t line_start = out->length;
	buffer_printf(out, "%08" PRIx64 "-%08" PRIx64 " %c%c%c%c %08" PRIx64 " %02x:%02x %" PRIu64 " ",
		      region->start, region->end, region->protection & PROT_READ ? 'r' : '-',
		      region->protection & PROT_WRITE ? 'w' : '-', region->protection & PROT_EXEC ? 'x' : '-',
		      region->shared ? 's' : 'p', region->offset, major(region_device(region)),
		      minor(region_device(region)), region_inode(region));
	SCOPED_BUFFER struct buffer name = {0};
	add_region_name(&name, reader, region);
	if (name.length) {
		buffer_printf(out, "%*s",
			      (int)(NAME_COLUMN - min_size(out->length - line_start, NAME_COLUMN)), "");
		text_add_escaped(out, &name, "\n");
	}
	buffer_add_text(out, "\n");
}

// Only a task's own context can be asked which pages are in memory, so another process seems to have none.
static uint64_t resident_bytes(struct task *reader, const struct mm *mm, struct mm_region region)
{
	if (reader->mm != mm || region.protection == PROT_NONE)
		return 0;
	uint64_t resident = 0;
	uint8_t pages[4 * KIB];
	for (uint64_t address = region.start; address < region.end && !signal_pending(reader);) {
		size_t count = min_size(sizeof(pages), (region.end - address) / GUEST_PAGE_SIZE);
		if (context_resident_pages(reader->context, address, count, pages))
			break;
		for (size_t i = 0; i < count; i++)
			resident += (pages[i] & 1) * GUEST_PAGE_SIZE;
		address += count * GUEST_PAGE_SIZE;
	}
	return resident;
}

// In bytes.
struct residency {
	uint64_t total, anonymous, locked;
};

// The region's file is not to be used after this, which sleeps.
static void count_residency(struct residency *sum, struct task *reader, const struct mm *mm,
			    const struct mm_region *region)
{
	uint64_t resident = resident_bytes(reader, mm, *region);
	sum->total += resident;
	sum->anonymous += !region->file && !region->shared ? resident : 0;
	sum->locked += region->locked ? resident : 0;
}

static void add_size(struct buffer *out, const char *name, uint64_t bytes)
{
	buffer_printf(out, "%-16s%8" PRIu64 " kB\n", name, bytes / KIB);
}

static void add_residency(struct buffer *out, struct residency resident)
{
	add_size(out, "Rss:", resident.total);
	add_size(out, "Pss:", resident.total);
	add_size(out, "Shared_Clean:", resident.total - resident.anonymous);
	add_size(out, "Shared_Dirty:", 0);
	add_size(out, "Private_Clean:", 0);
	add_size(out, "Private_Dirty:", resident.anonymous);
	add_size(out, "Referenced:", resident.total);
	add_size(out, "Anonymous:", resident.anonymous);
	add_size(out, "AnonHugePages:", 0);
	add_size(out, "Swap:", 0);
	add_size(out, "SwapPss:", 0);
	add_size(out, "Locked:", resident.locked);
}

// Sleeps, as count_residency does.
static void add_region_details(struct buffer *out, struct task *reader, const struct mm *mm,
			       const struct mm_region *region)
{
	struct residency resident = {0};
	count_residency(&resident, reader, mm, region);
	add_size(out, "Size:", region->end - region->start);
	add_size(out, "KernelPageSize:", GUEST_PAGE_SIZE);
	add_size(out, "MMUPageSize:", GUEST_PAGE_SIZE);
	add_residency(out, resident);
	buffer_printf(out, "VmFlags: %s%s%s%s%s%s%s\n", region->protection & PROT_READ ? "rd " : "",
		      region->protection & PROT_WRITE ? "wr " : "",
		      region->protection & PROT_EXEC ? "ex " : "", region->shared ? "sh " : "",
		      region->grows_down ? "gd " : "", region->locked ? "lo " : "",
		      region->droppable ? "dp " : "");
}

static int show_regions(const struct query *query, struct buffer *out, bool details)
{
	SCOPED_MM struct mm *mm = NULL;
	int error = subject_memory(query, &mm);
	struct mm_region region = {0};
	while (mm && !out->failed && mm_next_region(mm, region.end, &region)) {
		add_region(out, query->task, &region);
		if (details)
			add_region_details(out, query->task, mm, &region);
	}
	return error;
}

int proc_show_maps(const struct query *query, struct buffer *out)
{
	return show_regions(query, out, false);
}

int proc_show_smaps(const struct query *query, struct buffer *out)
{
	return show_regions(query, out, true);
}

// Of another process only the total is known, and all of it is taken to be its own.
static struct residency residency_of_other(const struct query *query)
{
	SCOPED_TASK struct task *task = task_get(subject_holder(query));
	uint64_t resident = task_usage(task, true).usage.resident_bytes;
	return (struct residency){.total = resident, .anonymous = resident};
}

int proc_show_smaps_rollup(const struct query *query, struct buffer *out)
{
	SCOPED_MM struct mm *mm = NULL;
	int error = subject_memory(query, &mm);
	if (!mm)
		return error ? error : -ESRCH;
	struct residency resident = mm == query->task->mm ? (struct residency){0} : residency_of_other(query);
	struct mm_region whole = {.name = "[rollup]"};
	for (struct mm_region region; mm_next_region(mm, whole.end, &region); whole.end = region.end) {
		if (!whole.end)
			whole.start = region.start;
		count_residency(&resident, query->task, mm, &region);
	}
	add_region(out, query->task, &whole);
	add_residency(out, resident);
	return 0;
}

// ---- PROCMAP_QUERY, which the headers of older systems lack

struct region_query {
	uint64_t size, wanted, address;
	uint64_t start, end, flags, page_size, offset, inode;
	uint32_t device_major, device_minor, name_size, build_id_size;
	struct uaddr name, build_id;
};

#define REGION_QUERY _IOWR('f', 17, struct region_query)

// The lowest three bits are those of PROT_*.
enum {
	REGION_SHARED = 0x08,
	REGION_OR_NEXT = 0x10,
	REGION_HAS_FILE = 0x20,
	REGION_ALL_FLAGS = 0x3f,
};

static uint64_t region_flags(const struct mm_region *region)
{
	return region->protection | (region->shared ? REGION_SHARED : 0) |
	       (region->file ? REGION_HAS_FILE : 0);
}

static bool find_region(struct mm *mm, const struct region_query *query, struct mm_region *region)
{
	uint64_t needed = query->wanted & ~REGION_OR_NEXT;
	for (uint64_t address = query->address; mm_next_region(mm, address, region); address = region->end) {
		bool fits = (region_flags(region) & needed) == needed;
		if (!(query->wanted & REGION_OR_NEXT))
			return fits && region->start <= address;
		if (fits)
			return true;
	}
	return false;
}

static int answer_name(struct task *task, struct region_query *answer, const struct mm_region *region)
{
	SCOPED_BUFFER struct buffer name = {0};
	if (answer->name_size)
		add_region_name(&name, task, region);
	if (name.failed)
		return -ENOMEM;
	if (name.length && name.length >= answer->name_size)
		return -ENAMETOOLONG;
	answer->name_size = name.length ? name.length + 1 : 0;
	return name.length ? copy_to_user(task, answer->name, name.data, answer->name_size) : 0;
}

long proc_maps_ioctl(const struct query *query, unsigned request, struct uaddr argument)
{
	struct region_query answer;
	if (request != REGION_QUERY)
		return -ENOTTY;
	if (copy_from_user(query->task, &answer, argument, sizeof(answer)))
		return -EFAULT;
	if (answer.size < sizeof(answer) || answer.wanted & ~REGION_ALL_FLAGS)
		return -EINVAL;
	SCOPED_MM struct mm *mm = NULL;
	int error = subject_memory(query, &mm);
	if (!mm)
		return error ? error : -ESRCH;
	struct mm_region region;
	if (!find_region(mm, &answer, &region))
		return -ENOENT;

	answer.start = region.start;
	answer.end = region.end;
	answer.flags = region_flags(&region) & ~REGION_HAS_FILE;
	answer.page_size = GUEST_PAGE_SIZE;
	answer.offset = region.offset;
	answer.inode = region_inode(&region);
	answer.device_major = major(region_device(&region));
	answer.device_minor = minor(region_device(&region));
	answer.build_id_size = 0;
	error = answer_name(query->task, &answer, &region);
	return error ? error : copy_to_user(query->task, argument, &answer, sizeof(answer));
}

// ---- What the loader put there

static void add_range(struct buffer *out, struct mm *mm, uint64_t start, uint64_t end)
{
	size_t before = out->length, size = end > start ? min_size(end - start, LONGEST_ARGUMENTS) : 0;
	void *room = size ? buffer_extend(out, size) : NULL;
	if (room)
		buffer_truncate(out, before + mm_read(mm, uaddr_of(start), room, size));
}

int proc_show_cmdline(const struct query *query, struct buffer *out)
{
	const struct task *task = subject_holder(query);
	if (!task || !task->mm)
		return task ? 0 : -ESRCH;
	const struct mm_image *image = &task->mm->image;
	add_range(out, task->mm, image->arguments_start, image->arguments_end);
	if (!out->length || !out->data[out->length - 1])
		return 0;
	// A program that has given itself a longer title has let it run on into the environment.
	add_range(out, task->mm, image->arguments_end,
		  min_size(image->environment_end, image->arguments_start + GUEST_PAGE_SIZE));
	buffer_truncate(out, min_size(strlen(buffer_text(out)) + 1, out->length));
	return 0;
}

int proc_show_environ(const struct query *query, struct buffer *out)
{
	SCOPED_MM struct mm *mm = NULL;
	int error = subject_memory(query, &mm);
	if (mm)
		add_range(out, mm, mm->image.environment_start, mm->image.environment_end);
	return error;
}

int proc_show_auxv(const struct query *query, struct buffer *out)
{
	SCOPED_MM struct mm *mm = NULL;
	int error = subject_memory(query, &mm);
	if (mm)
		buffer_add(out, mm->image.auxv, mm->image.auxv_words * sizeof(uint64_t));
	return error;
}
