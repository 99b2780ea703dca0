// Tries to remove the file named by its second argument, or to read the time, through the way into the kernel
// that its first names. Prints the result of the call.
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#define I386_UNLINK 10
#define X32_BIT 0x40000000
#define VSYSCALL_TIME 0xffffffffff600400

static long call_64(long number, const char *path)
{
	__asm__ volatile("syscall" : "+a"(number) : "D"(path) : "rcx", "r11", "memory");
	return number;
}

static long call_i386(long number, const char *path)
{
	__asm__ volatile("int $0x80" : "+a"(number) : "b"(path) : "r8", "r9", "r10", "r11", "memory");
	return (int)number;
}

int main(int argc, char **argv)
{
	// A 32-bit call can name only a low address.
	char *path = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
	if (argc != 3 || path == MAP_FAILED)
		return 2;
	snprintf(path, 4096, "%s", argv[2]);

	if (strcmp(argv[1], "syscall") == 0)
		printf("%ld\n", call_64(SYS_unlink, path));
	else if (strcmp(argv[1], "x32") == 0)
		printf("%ld\n", call_64(SYS_unlink | X32_BIT, path));
	else if (strcmp(argv[1], "int80") == 0)
		printf("%ld\n", call_i386(I386_UNLINK, path));
	else
		printf("%ld\n", ((long (*)(long *))VSYSCALL_TIME)(NULL));
	return 0;
}
