// Makes mappings that cannot merge until one is refused, gives them back, and prints how many it had.
#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>

#define PAGE 4096L
#define ATTEMPTS 70000

int main(void)
{
	char *arena = mmap(NULL, 2 * PAGE * ATTEMPTS, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	// Each change in the middle of the arena makes two more.
	int count = 0;
	while (count < ATTEMPTS && mprotect(arena + (count + 1) * PAGE, PAGE, PROT_READ) == 0)
		count += 2;
	if (errno != ENOMEM || munmap(arena, 2 * PAGE * ATTEMPTS) != 0)
		return 1;
	printf("%d\n", count);
	return 0;
}
