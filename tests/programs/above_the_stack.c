// Inside the sandbox, the stub lies above the first stack. Memory calls must treat that range as unmapped and
// unmappable, while the same calls work on the workload's own memory.
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#define PAGE 4096UL
#define USER_END 0x7ffffffff000UL
#define FIXED (MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE)

static void expect(const char *what, long result, int error)
{
	if ((result == -1 ? errno : 0) == error)
		return;
	perror(what);
	exit(1);
}

int main(void)
{
	const char *last_string = (const char *)getauxval(AT_EXECFN);
	char *above = (char *)(((uintptr_t)last_string + strlen(last_string) + PAGE) & -PAGE);
	size_t size = USER_END - (uintptr_t)above;
	char *vdso = (char *)getauxval(AT_SYSINFO_EHDR);
	char *own = mmap(NULL, 2 * PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	expect("mmap over it", (long)mmap(above, size, PROT_NONE, FIXED, -1, 0), ENOMEM);
	expect("mremap into it", (long)mremap(own, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, vdso), ENOMEM);
	expect("mprotect", mprotect(above, size, PROT_NONE), ENOMEM);
	expect("madvise", madvise(above, size, MADV_DONTNEED), ENOMEM);
	expect("munmap", munmap(above, size), 0);

	expect("mmap over its own", (long)mmap(own, PAGE, PROT_NONE, FIXED, -1, 0), 0);
	expect("mremap into its own",
	       (long)mremap(own, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, own + PAGE), 0);
	puts("alive");
	return 0;
}
