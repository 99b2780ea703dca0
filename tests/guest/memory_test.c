// Mappings: making, protecting, moving and advising on them, and the limits on them.
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "tests/guest/expect.h"

#define PAGE 4096L
#define MIB (1L << 20)
#define READ_WRITE (PROT_READ | PROT_WRITE)
#define PRIVATE (MAP_PRIVATE | MAP_ANONYMOUS)
#define SHARED (MAP_SHARED | MAP_ANONYMOUS)
#define SYS_MSEAL 462

static char *map_pages(long pages, int flags, int fd)
{
	char *memory = mmap(NULL, pages * PAGE, READ_WRITE, flags, fd, 0);
	assert_ptr_not_equal(memory, MAP_FAILED);
	return memory;
}

// Page N is filled with the letter 'a' + N.
static int lettered_file(const char *path, int pages)
{
	int fd = open(path, O_RDWR | O_CREAT | O_TRUNC, 0600);
	for (int i = 0; i < pages; i++) {
		char page[PAGE];
		assert_int_equal(write(fd, memset(page, 'a' + i, PAGE), PAGE), PAGE);
	}
	return fd;
}

static int outcome_of_writing(volatile char *address)
{
	pid_t child = fork_child();
	if (child == 0) {
		*address = 'w';
		_exit(0);
	}
	return outcome_of(child);
}

static void bad_arguments_are_refused(void **state)
{
	char *page = map_pages(1, PRIVATE, -1);
	assert_fails(mmap(NULL, 0, PROT_READ, PRIVATE, -1, 0), EINVAL);
	assert_fails(mmap(NULL, -1UL, PROT_READ, PRIVATE, -1, 0), ENOMEM);
	assert_fails(mmap(NULL, 1UL << 60, PROT_NONE, PRIVATE, -1, 0), ENOMEM);
	assert_fails(mmap(NULL, PAGE, PROT_READ, MAP_ANONYMOUS, -1, 0), EINVAL);
	assert_fails(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, -1, 0), EBADF);
	assert_fails(mmap(page + 1, PAGE, PROT_READ, PRIVATE | MAP_FIXED, -1, 0), EINVAL);
	assert_fails(mmap(page, PAGE, PROT_READ, PRIVATE | MAP_FIXED_NOREPLACE, -1, 0), EEXIST);
	assert_fails(munmap(page + 1, PAGE), EINVAL);
	assert_fails(munmap(page, -PAGE), EINVAL);
	assert_fails(mprotect(page, -PAGE, PROT_READ), ENOMEM);
	assert_fails(mprotect(page, PAGE, 0x100), EINVAL);
	assert_fails(madvise(page, PAGE, 7), EINVAL);
	assert_fails(madvise(page, PAGE, -1), EINVAL);
	assert_fails(msync(page, PAGE, MS_SYNC | MS_ASYNC), EINVAL);
	assert_fails(mremap(page, PAGE, 0, 0), EINVAL);
	assert_fails(mremap(page, 0, PAGE, MREMAP_MAYMOVE), EINVAL);
	assert_fails(mremap(page, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, page), EINVAL);
}

static void shared_memory_alone_shows_a_childs_write(void **state)
{
	char *shared = map_pages(1, SHARED, -1);
	char *private = map_pages(1, PRIVATE, -1);
	assert_int_equal(outcome_of_writing(shared), 0);
	assert_int_equal(outcome_of_writing(private), 0);
	assert_int_equal(*shared, 'w');
	assert_int_equal(*private, 0);
}

static void check_file_mapping(const char *path)
{
	int fd = lettered_file(path, 2);
	char *shared = map_pages(3, MAP_SHARED, fd);
	char *private = map_pages(2, MAP_PRIVATE, fd);
	char byte = 0;
	shared[0] = 's';
	private[PAGE] = 'p';
	assert_int_equal(pread(fd, &byte, 1, 0), 1);
	assert_int_equal(byte, 's');
	assert_int_equal(shared[PAGE], 'b');
	assert_int_equal(pwrite(fd, "x", 1, 1), 1);
	close(fd);
	assert_int_equal(shared[1], 'x');
	assert_int_equal(msync(shared, 2 * PAGE, MS_SYNC), 0);
	assert_int_equal(outcome_of_writing(shared + 2 * PAGE), -SIGBUS);
	assert_int_equal(unlink(path), 0);
}

static void mappings_and_reads_of_a_file_agree(void **state)
{
	char scratch[] = "/tmp/mapped-XXXXXX";
	close(mkstemp(scratch));
	check_file_mapping("mapped");
	check_file_mapping(scratch);
}

static void read_only_descriptor_gives_no_way_to_write(void **state)
{
	int writable = lettered_file("guarded", 1);
	int fd = open("guarded", O_RDONLY);
	assert_fails(mmap(NULL, PAGE, READ_WRITE, MAP_SHARED, fd, 0), EACCES);
	assert_fails(mmap(NULL, PAGE, PROT_READ, MAP_SHARED_VALIDATE | 1 << 23, fd, 0), EOPNOTSUPP);
	assert_fails(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, open("guarded", O_WRONLY), 0), EACCES);
	char *view = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, 0);
	assert_fails(mprotect(view, PAGE, READ_WRITE), EACCES);
	assert_fails(madvise(view, PAGE, MADV_REMOVE), EACCES);
	assert_int_equal(*view, 'a');
	*map_pages(1, MAP_SHARED, writable) = 'z';
	assert_int_equal(*view, 'z');

	char *zeros = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, open("/dev/zero", O_RDONLY), 0);
	assert_fails(mprotect(zeros, PAGE, READ_WRITE), EACCES);
	assert_int_equal(outcome_of_writing(map_pages(1, MAP_SHARED, open("/dev/zero", O_RDWR))), 0);
}

static void syscalls_honour_protection_and_holes(void **state)
{
	int fd = lettered_file("source", 2);
	char *memory = map_pages(3, PRIVATE, -1);
	assert_int_equal(mprotect(memory + PAGE, PAGE, PROT_READ), 0);
	assert_int_equal(munmap(memory + 2 * PAGE, PAGE), 0);
	assert_fails(pread(fd, memory + PAGE, 8, 0), EFAULT);
	assert_fails(pread(fd, memory + 2 * PAGE, 8, 0), EFAULT);
	assert_int_equal(pread(fd, memory, 2 * PAGE, 0), PAGE);
	assert_int_equal(outcome_of_writing(memory + PAGE), -SIGSEGV);

	// A string may end on the last byte before a hole, but not run into it.
	assert_int_equal(mprotect(memory, 2 * PAGE, READ_WRITE), 0);
	char *name = memcpy(memory + 2 * PAGE - sizeof("source"), "source", sizeof("source"));
	assert_int_equal(access(name, R_OK), 0);
	name[sizeof("source") - 1] = 'x';
	assert_fails(access(name, R_OK), EFAULT);
}

static void write_only_memory_can_be_read_and_locked(void **state)
{
	int fd = lettered_file("target", 0);
	char *mapped = mmap(NULL, PAGE, PROT_WRITE, SHARED, -1, 0);
	char *changed = map_pages(1, PRIVATE, -1);
	assert_int_equal(mprotect(changed, PAGE, PROT_WRITE), 0);
	assert_int_equal(write(fd, mapped, PAGE), PAGE);
	assert_int_equal(write(fd, changed, PAGE), PAGE);
	assert_int_equal(mlock(mapped, PAGE), 0);
}

static void nothing_above_the_stack_but_the_vdso_can_be_copied(void **state)
{
	int ends[2];
	assert_int_equal(pipe(ends), 0);
	const char *vdso = (const char *)getauxval(AT_SYSINFO_EHDR);
	assert_int_equal(write(ends[1], vdso, 4), 4);
	assert_fails(read(ends[0], (char *)vdso, 4), EFAULT);
	assert_fails(write(ends[1], (const char *)0x7ffffffff000, 1), EFAULT);
	assert_fails(write(ends[1], (const char *)-PAGE, 1), EFAULT);
}

static void huge_reservations_are_cheap_and_usable(void **state)
{
	const long size = 4L << 40;
	char *reserved = mmap(NULL, size, PROT_NONE, PRIVATE | MAP_NORESERVE, -1, 0);
	assert_ptr_not_equal(reserved, MAP_FAILED);
	assert_int_equal(mprotect(reserved + size / 2, PAGE, READ_WRITE), 0);
	assert_int_equal(outcome_of_writing(reserved + size / 2), 0);
	assert_int_equal(outcome_of_writing(reserved + size / 2 + PAGE), -SIGSEGV);
	assert_int_equal(munmap(reserved, size), 0);
	assert_true((uintptr_t)map_pages(1, PRIVATE | MAP_32BIT, -1) < 1UL << 31);
}

static void mremap_keeps_content(void **state)
{
	char *memory = map_pages(3, PRIVATE, -1);
	memory[0] = 'm';
	assert_ptr_equal(mremap(memory, 3 * PAGE, PAGE, 0), memory);
	assert_ptr_equal(mremap(memory, PAGE, 3 * PAGE, 0), memory);
	assert_fails(mremap(memory, PAGE, 2 * PAGE, 0), ENOMEM);
	char *moved = mremap(memory, PAGE, 2 * PAGE, MREMAP_MAYMOVE);
	assert_int_equal(moved[0], 'm');
	assert_fails(msync(memory, PAGE, MS_ASYNC), ENOMEM);

	char *taken = mremap(moved, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_DONTUNMAP, NULL);
	assert_int_equal(taken[0], 'm');
	assert_int_equal(moved[0], 0);

	char *shared = map_pages(1, SHARED, -1);
	char *alias = mremap(shared, 0, PAGE, MREMAP_MAYMOVE);
	*shared = 's';
	assert_int_equal(*alias, 's');
}

static void file_pages_can_be_rearranged(void **state)
{
	char *memory = map_pages(3, MAP_SHARED, lettered_file("rearranged", 3));
	assert_int_equal(remap_file_pages(memory, PAGE, 0, 2, 0), 0);
	assert_int_equal(memory[0], 'c');
	assert_int_equal(memory[PAGE], 'b');
	assert_fails(remap_file_pages(map_pages(1, PRIVATE, -1), PAGE, 0, 0, 0), EINVAL);
}

static void advice_shapes_what_a_child_inherits(void **state)
{
	char *memory = memset(map_pages(3, PRIVATE, -1), 'x', 3 * PAGE);
	assert_int_equal(madvise(memory, PAGE, MADV_WIPEONFORK), 0);
	assert_int_equal(madvise(memory + PAGE, PAGE, MADV_DONTFORK), 0);
	pid_t child = fork_child();
	if (child == 0)
		_exit(memory[0] == 0 && msync(memory + PAGE, PAGE, 0) == -1 && memory[2 * PAGE] == 'x' ? 0
												       : 1);
	assert_int_equal(outcome_of(child), 0);
	assert_int_equal(outcome_of_writing(memory + PAGE), -SIGSEGV);
	assert_int_equal(madvise(memory + PAGE, PAGE, MADV_DOFORK), 0);
	assert_int_equal(outcome_of_writing(memory + PAGE), 0);
}

static void locking_faults_pages_in_and_keeps_them(void **state)
{
	char *memory = map_pages(2, PRIVATE, -1);
	unsigned char resident[2];
	assert_int_equal(mlock(memory + 1, 1), 0);
	assert_int_equal(mincore(memory, 2 * PAGE, resident), 0);
	assert_memory_equal(resident, "\1\0", 2);
	assert_fails(madvise(memory, PAGE, MADV_DONTNEED), EINVAL);
	assert_fails(msync(memory, PAGE, MS_INVALIDATE), EBUSY);
	assert_int_equal(munlockall(), 0);
	assert_int_equal(madvise(memory, PAGE, MADV_DONTNEED), 0);
}

static void sealed_memory_stays_as_it_is(void **state)
{
	char *page = map_pages(1, PRIVATE, -1);
	if (syscall(SYS_MSEAL, page, PAGE, 0) != 0 && errno == ENOSYS)
		skip(); // natively, before Linux 6.10
	assert_fails(munmap(page, PAGE), EPERM);
	assert_fails(mprotect(page, PAGE, PROT_READ), EPERM);
	assert_fails(mremap(page, PAGE, 2 * PAGE, MREMAP_MAYMOVE), EPERM);
	assert_fails(mmap(page, PAGE, PROT_READ, PRIVATE | MAP_FIXED, -1, 0), EPERM);
	assert_int_equal(outcome_of_writing(page), 0);
}

static void break_moves_both_ways(void **state)
{
	char *start = (char *)syscall(SYS_brk, 0);
	assert_int_equal(syscall(SYS_brk, start + 3 * PAGE), start + 3 * PAGE);
	start[2 * PAGE] = 'b';
	assert_int_equal(syscall(SYS_brk, start), start);
	assert_int_equal(outcome_of_writing(start + 2 * PAGE), -SIGSEGV);
	assert_int_equal(syscall(SYS_brk, -1L), start);
	assert_int_equal(syscall(SYS_brk, PAGE), start);
}

static bool can_map(long size, int protection)
{
	return mmap(NULL, size, protection, PRIVATE, -1, 0) != MAP_FAILED;
}

static void size_limits_hold(void **state)
{
	pid_t child = fork_child();
	if (child == 0) {
		setrlimit(RLIMIT_DATA, &(struct rlimit){64 * MIB, 64 * MIB});
		setrlimit(RLIMIT_AS, &(struct rlimit){256 * MIB, 256 * MIB});
		_exit(can_map(MIB, READ_WRITE) | can_map(64 * MIB, READ_WRITE) << 1 |
		      can_map(64 * MIB, PROT_READ) << 2 | can_map(256 * MIB, PROT_NONE) << 3);
	}
	assert_int_equal(outcome_of(child), 1 | 4);
}

static int outcome_of_using_stack(long size, rlim_t limit)
{
	pid_t child = fork_child();
	if (child == 0) {
		setrlimit(RLIMIT_STACK, &(struct rlimit){limit, limit});
		for (long used = 0; used < size; used += MIB / 4)
			*(volatile char *)alloca(MIB / 4) = 1;
		_exit(0);
	}
	return outcome_of(child);
}

static void stack_grows_up_to_a_raised_limit(void **state)
{
	assert_int_equal(outcome_of_using_stack(24 * MIB, 32 * MIB), 0);
	assert_int_equal(outcome_of_using_stack(24 * MIB, 16 * MIB), -SIGSEGV);
}

static void another_process_can_be_read_and_written(void **state)
{
	char *memory = map_pages(2, PRIVATE, -1);
	munmap(memory + PAGE, PAGE);
	memory[PAGE - 1] = 'e';
	pid_t child = fork_child();
	if (child == 0) {
		while (*(volatile char *)memory == 0)
			usleep(1000);
		_exit(*memory);
	}
	char bytes[4] = "";
	struct iovec local = {bytes, sizeof(bytes)};
	assert_int_equal(process_vm_readv(child, &local, 1, &(struct iovec){memory + PAGE - 1, 4}, 1, 0), 1);
	assert_fails(process_vm_readv(child, &local, 1, &(struct iovec){memory + PAGE, 4}, 1, 0), EFAULT);
	assert_int_equal(process_vm_writev(child, &local, 1, &(struct iovec){memory, 1}, 1, 0), 1);
	assert_int_equal(outcome_of(child), 'e');
	assert_int_equal(*memory, 0);
}

static void a_heap_that_is_trimmed_often_always_grows_by_zeros(void **state)
{
	const size_t page = (size_t)getpagesize();
	char *before = sbrk(0);
	char *base = before + page - (uintptr_t)before % page;
	size_t dirty = 0;
	for (size_t round = 0; round < 60; round++) {
		size_t size = (round * 7 % 40 + 1) * page;
		dirty += brk(base + size) != 0;
		for (size_t i = 0; i < size; i++)
			dirty += base[i] != 0;
		memset(base, 1, size);
		dirty += brk(base) != 0;
		// Someone else may use the room meanwhile.
		if (round % 16 == 15) {
			dirty +=
				mmap(base + page, page, PROT_READ,
				     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) != base + page;
			dirty += base[page] != 0 || munmap(base + page, page) != 0;
		}
	}
	assert_int_equal(brk(before), 0);
	assert_int_equal(dirty, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(bad_arguments_are_refused),
		cmocka_unit_test(shared_memory_alone_shows_a_childs_write),
		cmocka_unit_test(mappings_and_reads_of_a_file_agree),
		cmocka_unit_test(read_only_descriptor_gives_no_way_to_write),
		cmocka_unit_test(syscalls_honour_protection_and_holes),
		cmocka_unit_test(write_only_memory_can_be_read_and_locked),
		cmocka_unit_test(nothing_above_the_stack_but_the_vdso_can_be_copied),
		cmocka_unit_test(huge_reservations_are_cheap_and_usable),
		cmocka_unit_test(mremap_keeps_content),
		cmocka_unit_test(file_pages_can_be_rearranged),
		cmocka_unit_test(advice_shapes_what_a_child_inherits),
		cmocka_unit_test(locking_faults_pages_in_and_keeps_them),
		cmocka_unit_test(sealed_memory_stays_as_it_is),
		cmocka_unit_test(break_moves_both_ways),
		cmocka_unit_test(a_heap_that_is_trimmed_often_always_grows_by_zeros),
		cmocka_unit_test(size_limits_hold),
		cmocka_unit_test(stack_grows_up_to_a_raised_limit),
		cmocka_unit_test(another_process_can_be_read_and_written),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
