// Seeded random memory calls on a small arena, each checked against a model with an entry for every page. The
// native run shows that the model is Linux's.
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include "tests/guest/expect.h"

#define PAGE 4096L
#define ARENA_PAGES 24
#define STEPS 1500
#define SEED 20240607
#define UNMAPPED (-1)

struct page {
	int protection; // or UNMAPPED
	char first_byte;
};

static char *arena;
static struct page model[ARENA_PAGES];

static int pick(int below)
{
	static unsigned seed = SEED;
	return rand_r(&seed) % below;
}

static int pick_protection(void)
{
	static const int choices[] = {PROT_NONE, PROT_READ, PROT_READ | PROT_WRITE, PROT_READ | PROT_WRITE};
	return choices[pick(4)];
}

static int error_of(long result)
{
	return result == -1 ? errno : 0;
}

static int count_mapped(int first, int count)
{
	int mapped = 0;
	for (int i = first; i < first + count; i++)
		mapped += model[i].protection != UNMAPPED;
	return mapped;
}

static void fill(int first, int count, struct page page)
{
	for (int i = first; i < first + count; i++)
		model[i] = page;
}

static void map(int first, int count)
{
	int protection = pick_protection();
	int placement = pick(2) ? MAP_FIXED : MAP_FIXED_NOREPLACE;
	bool refused = placement == MAP_FIXED_NOREPLACE && count_mapped(first, count) > 0;
	void *result = mmap(arena + first * PAGE, count * PAGE, protection,
			    MAP_PRIVATE | MAP_ANONYMOUS | placement, -1, 0);
	assert_int_equal(error_of((long)result), refused ? EEXIST : 0);
	if (!refused)
		fill(first, count, (struct page){protection, 0});
}

static void unmap(int first, int count)
{
	assert_int_equal(munmap(arena + first * PAGE, count * PAGE), 0);
	fill(first, count, (struct page){UNMAPPED, 0});
}

// Stops at the first hole.
static void protect(int first, int count)
{
	int protection = pick_protection();
	int error = error_of(mprotect(arena + first * PAGE, count * PAGE, protection));
	assert_int_equal(error, count_mapped(first, count) == count ? 0 : ENOMEM);
	for (int i = first; i < first + count && model[i].protection != UNMAPPED; i++)
		model[i].protection = protection;
}

// Steps over holes.
static void discard(int first, int count)
{
	int error = error_of(madvise(arena + first * PAGE, count * PAGE, MADV_DONTNEED));
	assert_int_equal(error, count_mapped(first, count) == count ? 0 : ENOMEM);
	for (int i = first; i < first + count; i++)
		model[i].first_byte = 0;
}

// Moves a page from anywhere, and grows it to fill the range.
static void move(int first, int count)
{
	int source = pick(ARENA_PAGES);
	struct page page = model[source];
	if (page.protection == UNMAPPED || (source >= first && source < first + count))
		return;
	char *target = arena + first * PAGE;
	assert_ptr_equal(
		mremap(arena + source * PAGE, PAGE, count * PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, target),
		target);
	fill(source, 1, (struct page){UNMAPPED, 0});
	fill(first, count, (struct page){page.protection, 0});
	model[first] = page;
}

static bool allows(int page, int protection)
{
	return model[page].protection != UNMAPPED && (model[page].protection & protection);
}

// Has the kernel write a byte.
static void store(int first, int count)
{
	char byte = (char)(1 + pick(100));
	long copied = process_vm_readv(getpid(), &(struct iovec){arena + first * PAGE, 1}, 1,
				       &(struct iovec){&byte, 1}, 1, 0);
	assert_int_equal(error_of(copied), allows(first, PROT_WRITE) ? 0 : EFAULT);
	if (copied == 1)
		model[first].first_byte = byte;
}

static void check_page(int page)
{
	char *address = arena + page * PAGE;
	char byte = 0;
	assert_int_equal(error_of(msync(address, PAGE, MS_ASYNC)), count_mapped(page, 1) ? 0 : ENOMEM);
	long copied =
		process_vm_readv(getpid(), &(struct iovec){&byte, 1}, 1, &(struct iovec){address, 1}, 1, 0);
	assert_int_equal(error_of(copied), allows(page, PROT_READ) ? 0 : EFAULT);
	if (copied == 1)
		assert_int_equal(byte, model[page].first_byte);
}

static void random_calls_follow_the_model(void **state)
{
	static void (*const calls[])(int, int) = {map, map, unmap, protect, discard, move, store, store};
	arena = mmap(NULL, ARENA_PAGES * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	for (int step = 0; step < STEPS; step++) {
		int count = 1 + pick(5);
		int first = pick(ARENA_PAGES - count + 1);
		calls[pick(sizeof(calls) / sizeof(calls[0]))](first, count);
		for (int i = 0; i < 3; i++)
			check_page(pick(ARENA_PAGES));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_calls_follow_the_model),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
