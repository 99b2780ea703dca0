// Makes a call from one of the stub's own syscall instructions, as a workload that has hijacked it would:
// "unlink" the second argument, "mmap" a page, or "yield". A breakpoint follows that instruction, so if the
// call returns, SIGTRAP ends the program.
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "platform/stub/abi.h"

#define PLACES_TO_TRY 64

static sigjmp_buf after_fault;

static void skip_place(int signal)
{
	siglongjmp(after_fault, 1);
}

static const char *find_instruction(void)
{
	signal(SIGSEGV, skip_place);
	volatile uint64_t place = getauxval(AT_SYSINFO_EHDR) & -STUB_AREA_ALIGNMENT;
	for (volatile int tries = 0; tries < PLACES_TO_TRY; tries++) {
		place -= STUB_AREA_ALIGNMENT;
		if (sigsetjmp(after_fault, 1) == 0)
			return (const char *)place + ((const struct stub_header *)place)->traced_call;
	}
	return NULL;
}

static void call_from(const char *instruction, long number, long first)
{
	register long flags __asm__("r10") = MAP_PRIVATE | MAP_ANONYMOUS;
	__asm__ volatile("jmp *%0"
			 :
			 : "b"(instruction), "a"(number), "D"(first), "S"(4096L), "d"(0L), "r"(flags)
			 : "memory");
}

int main(int argc, char **argv)
{
	const char *instruction = find_instruction();
	if (argc != 3 || !instruction || memcmp(instruction, "\x0f\x05", 2) != 0)
		return 2;
	if (strcmp(argv[1], "unlink") == 0)
		call_from(instruction, SYS_unlink, (long)argv[2]);
	else
		call_from(instruction, strcmp(argv[1], "mmap") == 0 ? SYS_mmap : SYS_sched_yield, 0);
	return 2;
}
