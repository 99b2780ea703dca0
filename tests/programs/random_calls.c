// Makes a seeded sequence of file, descriptor and memory calls in a new folder, and prints each with its
// result. The output is the same on any Linux, so a difference between two runs is a difference between two
// kernels. No generated path can lead out of that folder: ".." only ever follows a name, and no symlink holds
// one.
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define PAGE 4096L
#define ARENA_PAGES 24
#define FIRST_SLOT 20
#define SLOTS 8
#define MAX_TRANSFER (80 * PAGE)

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define ONE_OF(...) (((const long[]){__VA_ARGS__})[below(COUNT(((const long[]){__VA_ARGS__})))])

static uint64_t random_state;
// Keeps clear of what the support page lists as different under a grant.
static bool on_grant;
static char *arena;
static char bytes[MAX_TRANSFER];
static sigjmp_buf after_fault;

static long below(size_t limit)
{
	random_state = random_state * 6364136223846793005U + 1442695040888963407U;
	return (long)((random_state >> 33) % limit);
}

static int sometimes(int flag, int one_in)
{
	return below(one_in) == 0 ? flag : 0;
}

static unsigned checksum(const void *data, long size)
{
	unsigned sum = 0;
	for (long i = 0; i < size; i++)
		sum = sum * 31 + ((const unsigned char *)data)[i];
	return sum;
}

// Prints a call and its result, and says whether it succeeded.
__attribute__((format(printf, 2, 3))) static bool show(long result, const char *format, ...)
{
	int error = errno;
	va_list arguments;
	va_start(arguments, format);
	putchar('\n');
	vprintf(format, arguments);
	va_end(arguments);
	if (result == -1)
		printf(" = %s", strerrorname_np(error));
	else
		printf(" = %ld", result);
	return result != -1;
}

// ---- Arguments

struct place {
	int folder;
	char text[32];
};

static int any_slot(void)
{
	return FIRST_SLOT + (int)below(SLOTS);
}

static char any_name(void)
{
	return (char)('a' + below(5));
}

static struct place any_place(void)
{
	static const char *const shapes[] = {"N",   "N",   "N",  "N",    "N",   "N",   "N",     "N/N",
					     "N/N", "N/N", "N/", "N//N", "./N", "N/.", "N/N/N", "N/../N"};
	struct place place = {.folder = below(8) ? AT_FDCWD : any_slot()};
	snprintf(place.text, sizeof place.text, "%s", shapes[below(COUNT(shapes))]);
	for (char *at = place.text; (at = strchr(at, 'N'));)
		*at = any_name();
	return place;
}

static void drop_trailing_slash(struct place *place)
{
	char *last = place->text + strlen(place->text) - 1;
	if (*last == '/')
		*last = '\0';
}

static long any_size(void)
{
	long base = ONE_OF(0, 0, 10, 100, PAGE - 1, PAGE, 3 * PAGE, 70 * PAGE);
	return base + below(3);
}

static mode_t any_mode(void)
{
	return (mode_t)ONE_OF(0755, 0755, 0755, 0700, 0777, 0744, 01777, 0644, 0555, 0300) |
	       (on_grant ? S_IXUSR : 0);
}

// ---- Names

static void call_open(void)
{
	struct place at = any_place();
	int flags = (int)ONE_OF(O_RDONLY, O_WRONLY, O_RDWR, O_RDWR, O_RDWR | O_CREAT, O_RDWR | O_CREAT,
				O_WRONLY | O_CREAT | O_TRUNC, O_RDWR | O_CREAT | O_EXCL, O_RDONLY | O_CREAT,
				O_RDWR | O_TRUNC, O_DIRECTORY, O_PATH, O_RDWR | O_TMPFILE);
	flags |= sometimes(O_APPEND, 6);
	flags |= sometimes(O_NOFOLLOW, 6);
	mode_t mode = any_mode();
	int slot = any_slot(), fd = openat(at.folder, at.text, flags, mode);
	if (show(fd, "open(%d, %s, %#o, %#o) into %d", at.folder, at.text, flags, mode, slot)) {
		dup2(fd, slot);
		close(fd);
	}
}

static void call_mkdir(void)
{
	struct place at = any_place();
	mode_t mode = any_mode();
	show(mkdirat(at.folder, at.text, mode), "mkdir(%d, %s, %#o)", at.folder, at.text, mode);
}

static void call_unlink(void)
{
	struct place at = any_place();
	int flags = sometimes(AT_REMOVEDIR, 2);
	show(unlinkat(at.folder, at.text, flags), "unlink(%d, %s, %#x)", at.folder, at.text, flags);
}

static void call_rename(void)
{
	struct place from = any_place(), to = any_place();
	// Where a slash after a file's name ranks among rename's errors depends on the kernel's version.
	drop_trailing_slash(&from);
	drop_trailing_slash(&to);
	unsigned flags = (unsigned)ONE_OF(0, 0, 0, RENAME_NOREPLACE, RENAME_EXCHANGE);
	show(renameat2(from.folder, from.text, to.folder, to.text, flags), "rename(%d, %s, %d, %s, %u)",
	     from.folder, from.text, to.folder, to.text, flags);
}

static void call_link(void)
{
	struct place from = any_place(), to = any_place();
	int flags = sometimes(AT_SYMLINK_FOLLOW, 2);
	show(linkat(from.folder, from.text, to.folder, to.text, flags), "link(%d, %s, %d, %s, %#x)",
	     from.folder, from.text, to.folder, to.text, flags);
}

static void call_symlink(void)
{
	struct place at = any_place();
	char target[] = {any_name(), '/', '\0', '\0'};
	target[2] = any_name();
	target[ONE_OF(1, 1, 1, 2, 3)] = '\0';
	show(symlinkat(target, at.folder, at.text), "symlink(%s, %d, %s)", target, at.folder, at.text);
}

static void call_readlink(void)
{
	struct place at = any_place();
	long length = readlinkat(at.folder, at.text, bytes, 16);
	if (show(length, "readlink(%d, %s)", at.folder, at.text))
		printf(" %.*s", (int)length, bytes);
}

// A folder's size and link count depend on the file system.
static void print_status(const struct stat *status)
{
	printf(" mode %#o", status->st_mode);
	if (!S_ISDIR(status->st_mode))
		printf(" size %ld links %lu", status->st_size, status->st_nlink);
}

static void call_stat(void)
{
	struct place at = any_place();
	int flags = sometimes(AT_SYMLINK_NOFOLLOW, 2);
	struct stat status;
	if (show(fstatat(at.folder, at.text, &status, flags), "stat(%d, %s, %#x)", at.folder, at.text, flags))
		print_status(&status);
}

static void call_access(void)
{
	struct place at = any_place();
	int access = (int)below(8);
	show(faccessat(at.folder, at.text, access, 0), "access(%d, %s, %d)", at.folder, at.text, access);
}

static void call_chmod(void)
{
	struct place at = any_place();
	mode_t mode = any_mode();
	show(fchmodat(at.folder, at.text, mode, 0), "chmod(%d, %s, %#o)", at.folder, at.text, mode);
}

static void call_set_times(void)
{
	struct place at = any_place();
	struct timespec times[2] = {{.tv_nsec = UTIME_OMIT}, {.tv_sec = 1000000 + below(1000)}};
	struct stat status;
	if (show(utimensat(at.folder, at.text, times, 0), "utimens(%d, %s)", at.folder, at.text) &&
	    fstatat(at.folder, at.text, &status, 0) == 0)
		printf(" modified %ld", status.st_mtime);
}

static void call_truncate(void)
{
	struct place at = any_place();
	long size = any_size();
	show(truncate(at.text, size), "truncate(%s, %ld)", at.text, size);
}

static void call_list(void)
{
	struct place at = any_place();
	struct dirent **entries;
	int count = scandirat(at.folder, at.text, &entries, NULL, alphasort);
	if (!show(count, "list(%d, %s)", at.folder, at.text))
		return;
	for (int i = 0; i < count; i++) {
		printf(" %s:%d", entries[i]->d_name, entries[i]->d_type);
		free(entries[i]);
	}
	free(entries);
}

// ---- Descriptors

// What a folder's position means depends on the file system, so these calls leave it alone.
static int any_slot_but_a_folder(void)
{
	int fd = any_slot();
	struct stat status;
	return fstat(fd, &status) == 0 && S_ISDIR(status.st_mode) ? -1 : fd;
}

static void call_read(void)
{
	int fd = any_slot();
	long size = any_size(), offset = below(2) ? -1 : any_size();
	struct iovec halves[] = {{bytes, size / 2}, {bytes + size / 2, size - size / 2}};
	long got = below(2) ? preadv2(fd, halves, 2, offset, 0) : read(fd, bytes, size);
	if (show(got, "read(%d, %ld, %ld)", fd, size, offset))
		printf(" sum %x", checksum(bytes, got));
}

static void call_write(void)
{
	int fd = any_slot();
	long size = any_size(), offset = below(2) ? -1 : any_size();
	memset(bytes, any_name(), size);
	long written = offset < 0 ? write(fd, bytes, size) : pwrite(fd, bytes, size, offset);
	show(written, "write(%d, %ld, %ld)", fd, size, offset);
}

static void call_seek(void)
{
	int fd = any_slot_but_a_folder(), whence = (int)ONE_OF(SEEK_SET, SEEK_CUR, SEEK_END, 9);
	long offset = any_size();
	offset *= ONE_OF(1, 1, -1);
	show(lseek(fd, offset, whence), "seek(%d, %ld, %d)", fd, offset, whence);
}

static void call_ftruncate(void)
{
	int fd = any_slot();
	long size = any_size();
	show(ftruncate(fd, size), "ftruncate(%d, %ld)", fd, size);
}

static void call_allocate(void)
{
	int fd = any_slot(),
	    mode = (int)ONE_OF(0, FALLOC_FL_KEEP_SIZE, FALLOC_FL_KEEP_SIZE | FALLOC_FL_PUNCH_HOLE);
	long offset = any_size(), length = any_size();
	show(fallocate(fd, mode, offset, length), "allocate(%d, %d, %ld, %ld)", fd, mode, offset, length);
}

static void call_copy(void)
{
	int from = any_slot(), to = any_slot();
	off_t offset = any_size();
	long size = any_size();
	show(copy_file_range(from, &offset, to, NULL, size, 0), "copy(%d, %d, %ld)", from, to, size);
	printf(" offset %ld", offset);
}

static void call_fstat(void)
{
	int fd = any_slot();
	struct stat status;
	if (show(fstat(fd, &status), "fstat(%d)", fd))
		print_status(&status);
}

static bool lives_on_under_another_name(int fd)
{
	char link[32], target[PATH_MAX] = "";
	struct stat status;
	snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
	return readlink(link, target, sizeof target - 1) > 0 && strstr(target, " (deleted)") &&
	       fstat(fd, &status) == 0 && status.st_nlink > 0;
}

static void call_fchmod(void)
{
	int fd = any_slot();
	mode_t mode = any_mode();
	if (on_grant && lives_on_under_another_name(fd))
		return;
	show(fchmod(fd, mode), "fchmod(%d, %#o)", fd, mode);
}

static void call_close(void)
{
	int fd = any_slot();
	show(close(fd), "close(%d)", fd);
}

static void call_duplicate(void)
{
	int from = any_slot(), to = any_slot(), flags = sometimes(O_CLOEXEC, 2);
	show(dup3(from, to, flags), "dup3(%d, %d, %#o)", from, to, flags);
}

static void call_control(void)
{
	int fd = any_slot(), command = (int)ONE_OF(F_GETFD, F_SETFD, F_GETFL, F_GETFL, F_SETFL);
	int argument = (int)ONE_OF(0, FD_CLOEXEC, O_APPEND, O_NONBLOCK);
	show(fcntl(fd, command, argument), "fcntl(%d, %d, %#o)", fd, command, argument);
}

static void call_lock_range(void)
{
	int fd = any_slot_but_a_folder(),
	    command = (int)ONE_OF(F_SETLK, F_OFD_SETLK, F_OFD_SETLK, F_OFD_GETLK);
	struct flock lock = {
		.l_type = (short)ONE_OF(F_RDLCK, F_WRLCK, command == F_OFD_GETLK ? F_WRLCK : F_UNLCK)};
	if (on_grant && command != F_OFD_GETLK && (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDWR)
		return;
	lock.l_start = below(12);
	lock.l_len = below(8) - 2;
	printf("\n%d from %ld for %ld:", lock.l_type, lock.l_start, lock.l_len);
	// Which of several conflicts is reported is not specified.
	if (show(fcntl(fd, command, &lock), "lock(%d, %d)", fd, command))
		printf(" free %d", lock.l_type == F_UNLCK);
}

static void call_lock_whole(void)
{
	int fd = any_slot(), operation = (int)ONE_OF(LOCK_SH, LOCK_EX, LOCK_UN);
	show(flock(fd, operation | LOCK_NB), "flock(%d, %d)", fd, operation);
}

// ---- Memory

struct pages {
	long first, count;
	char *address;
	size_t size;
};

static struct pages any_pages(void)
{
	long count = 1 + below(4), first = below(ARENA_PAGES - count + 1);
	return (struct pages){first, count, arena + first * PAGE, count * PAGE};
}

static int any_protection(void)
{
	return (int)ONE_OF(PROT_NONE, PROT_READ, PROT_READ | PROT_WRITE, PROT_READ | PROT_WRITE);
}

static void call_map(void)
{
	struct pages at = any_pages();
	int protection = any_protection(), fd = below(3) ? any_slot() : -1;
	int flags = (int)ONE_OF(MAP_SHARED, MAP_PRIVATE) | (fd < 0 ? MAP_ANONYMOUS : 0);
	long offset = fd < 0 ? 0 : below(3) * PAGE;
	void *mapped = mmap(at.address, at.size, protection, flags | MAP_FIXED, fd, offset);
	// Whether a failure leaves the old pages in place depends on the kernel's version.
	if (!show(mapped == MAP_FAILED ? -1 : 0, "map(%ld+%ld, %d, %#x, %d, %ld)", at.first, at.count,
		  protection, flags, fd, offset))
		munmap(at.address, at.size);
}

static void call_unmap(void)
{
	struct pages at = any_pages();
	show(munmap(at.address, at.size), "unmap(%ld+%ld)", at.first, at.count);
}

static void call_protect(void)
{
	struct pages at = any_pages();
	int protection = any_protection();
	show(mprotect(at.address, at.size, protection), "protect(%ld+%ld, %d)", at.first, at.count,
	     protection);
}

// One page at a time, since what may be moved in one piece depends on the kernel's version.
static void call_remap(void)
{
	struct pages from = any_pages(), to = any_pages();
	if (msync(from.address, PAGE, MS_ASYNC) != 0)
		return;
	void *moved = mremap(from.address, PAGE, to.size, MREMAP_MAYMOVE | MREMAP_FIXED, to.address);
	show(moved == MAP_FAILED ? -1 : 0, "remap(%ld, %ld+%ld)", from.first, to.first, to.count);
}

static void call_discard(void)
{
	struct pages at = any_pages();
	show(madvise(at.address, at.size, MADV_DONTNEED), "discard(%ld+%ld)", at.first, at.count);
}

static void on_fault(int signal)
{
	siglongjmp(after_fault, signal);
}

// Only a page's first byte, since what is written past the end of a file has no fixed fate.
static void touch(void)
{
	long page = below(ARENA_PAGES);
	char value = (char)(below(2) ? any_name() : 0);
	volatile char *address = arena + page * PAGE;
	printf("\ntouch(%ld, %d)", page, value);
	int signal = sigsetjmp(after_fault, true);
	if (signal) {
		printf(" = SIG%s", sigabbrev_np(signal));
		return;
	}
	if (value)
		*address = value;
	printf(" = %d", *address);
}

static void (*const calls[])(void) = {
	call_open,       call_open,       call_open,      call_open,     call_mkdir,     call_unlink,
	call_unlink,     call_rename,     call_link,      call_symlink,  call_readlink,  call_stat,
	call_access,     call_chmod,      call_set_times, call_truncate, call_list,      call_read,
	call_read,       call_write,      call_write,     call_seek,     call_ftruncate, call_allocate,
	call_copy,       call_fstat,      call_fchmod,    call_close,    call_duplicate, call_control,
	call_lock_range, call_lock_whole, call_map,       call_map,      call_unmap,     call_protect,
	call_remap,      call_discard,    touch,          touch,         touch,
};

int main(int count, char **arguments)
{
	if (count != 5) {
		fprintf(stderr, "usage: %s NEW_FOLDER SEED CALLS grant|scratch\n", arguments[0]);
		return 2;
	}
	umask(022);
	if (mkdir(arguments[1], 0755) != 0 || chdir(arguments[1]) != 0) {
		perror(arguments[1]);
		return 1;
	}
	on_grant = strcmp(arguments[4], "grant") == 0;
	random_state = strtoull(arguments[2], NULL, 10);
	// Far from where a kernel would put anything into a hole that opens in it.
	arena = (char *)0x200000000;
	close_range(STDERR_FILENO + 1, ~0U, 0);
	signal(SIGSEGV, on_fault);
	signal(SIGBUS, on_fault);
	for (long left = strtol(arguments[3], NULL, 10); left > 0; left--)
		calls[below(COUNT(calls))]();
	puts("\ndone");
	return 0;
}
