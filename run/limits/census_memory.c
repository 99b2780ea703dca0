// The memory of a sandbox. The stubs of one workload process are host processes that share an address space,
// which must count once. kcmp would tell which do, but kernels and container engines often withhold it. So
// each space is labelled through /proc/PID/coredump_filter, which belongs to the space, and means nothing
// where no core is ever dumped.
#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/alloc.h"
#include "base/host.h"
#include "run/limits/census.h"
#include "run/limits/kernel_text.h"

#define LABEL_COUNT 512
#define NO_LABEL LABEL_COUNT

struct address_space {
	struct hash_node node; // by label
	unsigned label;
	struct list members;
};

// In bytes.
struct footprint {
	uint64_t private, shared, page_tables;
};

static unsigned read_label(pid_t pid)
{
	struct kernel_text filter;
	kernel_text_read(AT_FDCWD, process_path(pid, "coredump_filter").text, &filter);
	return filter.text[0] ? (unsigned)strtoul(filter.text, NULL, 16) : NO_LABEL;
}

static bool shows_label(const struct address_space *space, unsigned label)
{
	list_for_each(member, &space->members, struct member, space_link) {
		unsigned shown = read_label(member->pid);
		if (shown != NO_LABEL)
			return shown == label;
	}
	return false;
}

// A newcomer has the label of the space that it shares, or of the one that it was forked from. Changing it
// tells which. If that cannot be done, it counts by itself, which errs on the side of the limit.
static void join_space(struct census *census, struct member *member)
{
	unsigned old = member->is_stub ? read_label(member->pid) : NO_LABEL, label = NO_LABEL;
	if (old != NO_LABEL) {
		do
			label = ++census->last_label % LABEL_COUNT;
		while (label == old);
		if (kernel_text_write(AT_FDCWD, process_path(member->pid, "coredump_filter").text, "%u",
				      label) < 0)
			label = NO_LABEL;
	}
	struct address_space *space = NULL;
	hash_for_each_match(known, &census->spaces, hash_u64(old), struct address_space, node) {
		if (!space && label != NO_LABEL && known->label == old && shows_label(known, label))
			space = known;
	}
	if (space)
		hash_remove(&census->spaces, &space->node);
	else if (!(space = mem_alloc(sizeof *space)))
		return;
	space->label = label;
	hash_insert(&census->spaces, &space->node, hash_u64(label));
	list_append(&space->members, &member->space_link);
	member->space = space;
}

void address_space_leave(struct census *census, struct member *member)
{
	struct address_space *space = TAKE(member->space);
	list_remove(&member->space_link);
	if (space && list_is_empty(&space->members)) {
		hash_remove(&census->spaces, &space->node);
		mem_free(space);
	}
}

// False for a process that has ended. The gofers hide their maps, and share nothing anyway.
static bool add_footprint(pid_t pid, bool exact, struct footprint *total)
{
	struct kernel_text text;
	kernel_text_read(AT_FDCWD, process_path(pid, "status").text, &text);
	uint64_t page_tables = kernel_text_number(&text, "VmPTE:");
	uint64_t private = kernel_text_number(&text, "RssAnon:") + kernel_text_number(&text, "VmSwap:");
	uint64_t shared = kernel_text_number(&text, "RssShmem:");
	if (exact && kernel_text_read(AT_FDCWD, process_path(pid, "smaps_rollup").text, &text)) {
		private = kernel_text_number(&text, "Pss_Anon:") + kernel_text_number(&text, "SwapPss:");
		shared = kernel_text_number(&text, "Pss_Shmem:");
	}
	total->private += private * KIB;
	total->shared += shared * KIB;
	total->page_tables += page_tables * KIB;
	return page_tables > 0;
}

// Stops early once the private memory alone has passed `enough`.
static struct footprint measure_spaces(const struct census *census, bool exact, uint64_t enough)
{
	struct footprint total = {0};
	hash_for_each_safe(space, &census->spaces, struct address_space, node) {
		list_for_each(member, &space->members, struct member, space_link) {
			if (add_footprint(member->pid, exact, &total))
				break;
		}
		if (total.private > enough)
			break;
	}
	return total;
}

static dev_t device_of_memory_files(void)
{
	static struct stat status;
	if (!status.st_ino) {
		SCOPED_FD int sample = memfd_create("sample", MFD_CLOEXEC);
		fstat(sample, &status);
	}
	return status.st_dev;
}

// They hold their pages whether or not anybody maps them. Stubs share the Sentry's descriptors.
static uint64_t measure_memory_files(const struct census *census)
{
	DIR *descriptors = opendir(process_path(census->sentry, "fd").text);
	if (!descriptors)
		return 0;
	uint64_t bytes = 0;
	for (const struct dirent *entry; (entry = readdir(descriptors));) {
		struct statx file;
		if (statx(dirfd(descriptors), entry->d_name, AT_STATX_DONT_SYNC, STATX_BLOCKS, &file) == 0 &&
		    makedev(file.stx_dev_major, file.stx_dev_minor) == device_of_memory_files())
			bytes += file.stx_blocks * S_BLKSIZE;
	}
	closedir(descriptors);
	return bytes;
}

// The shared pages that are mapped are mostly those of the memory files.
static uint64_t sum_of(struct footprint footprint, uint64_t memory_files)
{
	return footprint.private + footprint.page_tables + max_size(footprint.shared, memory_files);
}

uint64_t census_memory(struct census *census, uint64_t cheap_below, uint64_t limit)
{
	census_for_each(member, census)
	{
		if (!member->space)
			join_space(census, member);
	}
	uint64_t memory_files = measure_memory_files(census);
	uint64_t at_most = sum_of(measure_spaces(census, false, UINT64_MAX), memory_files);
	return at_most <= cheap_below ? at_most : sum_of(measure_spaces(census, true, limit), memory_files);
}
