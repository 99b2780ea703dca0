// A file that is mapped, read and written all at once is one file.
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "tests/guest/file_fixture.h"

#define PAGE 4096
#define SPAN ((size_t)600 * 1024)
#define READ_WRITE (PROT_READ | PROT_WRITE)

static char *map(int fd, size_t size, int protection, off_t offset)
{
	char *mapped = mmap(NULL, size, protection, MAP_SHARED, fd, offset);
	assert_ptr_not_equal(mapped, MAP_FAILED);
	return mapped;
}

static char byte_at(int fd, off_t offset)
{
	char byte;
	assert_int_equal(pread(fd, &byte, 1, offset), 1);
	return byte;
}

static size_t draw(size_t bound)
{
	static uint64_t state = 1;
	state = state * 6364136223846793005U + 1442695040888963407U;
	return (size_t)(state >> 33) % bound;
}

struct model {
	int fd;
	char *mapped;
	size_t size;
	char bytes[SPAN];
};

static void resize(struct model *model, size_t size)
{
	assert_succeeds(draw(2) ? ftruncate(model->fd, (off_t)size) : truncate("file", (off_t)size));
	memset(model->bytes + size, 0, SPAN - size);
	model->size = size;
}

static void take_random_step(struct model *model)
{
	static char found[SPAN];
	size_t start = draw(SPAN), length = 1 + draw(draw(4) ? 200 : SPAN / 3);
	length = start + length > SPAN ? SPAN - start : length;
	size_t inside = start >= model->size           ? 0
			: start + length > model->size ? model->size - start
						       : length;
	int byte = (int)draw(4);
	switch (draw(12)) {
	case 0:
		resize(model, start);
		break;
	case 1:
	case 2:
		memset(model->bytes + start, byte, length);
		assert_int_equal(pwrite(model->fd, model->bytes + start, length, (off_t)start), length);
		model->size = start + length > model->size ? start + length : model->size;
		break;
	case 3:
	case 4:
	case 5:
		memset(model->bytes + start, byte, inside);
		memset(model->mapped + start, byte, inside);
		break;
	case 6:
		assert_succeeds(munmap(model->mapped, SPAN));
		assert_int_equal(pread(model->fd, found, SPAN, 0), model->size);
		assert_memory_equal(found, model->bytes, model->size);
		model->mapped = map(model->fd, SPAN, READ_WRITE, 0);
		break;
	case 7:
		if (fallocate(model->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)start,
			      (off_t)length) == 0)
			memset(model->bytes + start, 0, length);
		break;
	default:
		assert_int_equal(pread(model->fd, found, length, (off_t)start), inside);
		assert_memory_equal(found, model->bytes + start, inside);
		assert_memory_equal(model->mapped + start, model->bytes + start, inside);
	}
}

static void random_stores_writes_and_truncations_agree(void **state)
{
	static struct model model;
	model = (struct model){.fd = open_with_text("file", "")};
	model.mapped = map(model.fd, SPAN, READ_WRITE, 0);
	for (int i = 0; i < 400; i++)
		take_random_step(&model);
	assert_succeeds(munmap(model.mapped, SPAN));
	close(model.fd);
}

static void stores_outlast_the_process_that_made_them(void **state)
{
	make_file("file", "before");
	pid_t child = fork();
	if (child == 0) {
		memcpy(mmap(NULL, PAGE, READ_WRITE, MAP_SHARED, open("file", O_RDWR), 0), "stored", 6);
		_exit(0);
	}
	assert_int_equal(waitpid(child, NULL, 0), child);
	assert_file_holds("file", "stored");
}

static void a_mapping_may_become_writable_and_longer(void **state)
{
	int fd = open_with_text("file", "a");
	assert_int_equal(pwrite(fd, "z", 1, SPAN - 1), 1);
	char *mapped = map(fd, PAGE, PROT_READ, 0);
	assert_succeeds(mprotect(mapped, PAGE, READ_WRITE));
	mapped[0] = 'b';
	mapped = mremap(mapped, PAGE, SPAN, MREMAP_MAYMOVE);
	assert_ptr_not_equal(mapped, MAP_FAILED);
	assert_int_equal(mapped[SPAN - 1], 'z');
	mapped[SPAN - 1] = 'y';
	assert_succeeds(munmap(mapped, SPAN));
	assert_int_equal(byte_at(fd, 0), 'b');
	assert_int_equal(byte_at(fd, SPAN - 1), 'y');
	close(fd);
}

static void a_huge_sparse_file_is_cheap_to_map(void **state)
{
	const size_t size = (size_t)512 << 20;
	int fd = open_with_text("file", "");
	assert_succeeds(ftruncate(fd, (off_t)size));
	assert_int_equal(pwrite(fd, "m", 1, (off_t)size / 2), 1);
	char *mapped = map(fd, size, READ_WRITE, 0);
	assert_int_equal(mapped[size / 2], 'm');
	mapped[size - 1] = 'e';
	assert_succeeds(munmap(mapped, size));
	assert_int_equal(byte_at(fd, (off_t)size - 1), 'e');
	close(fd);
}

static void opening_to_truncate_empties_a_mapping(void **state)
{
	int fd = open_with_text("file", "long text");
	char *mapped = map(fd, PAGE, READ_WRITE, 0);
	mapped[5] = 'n';
	int again = open("file", O_WRONLY | O_TRUNC);
	assert_int_equal(write(again, "new", 3), 3);
	assert_memory_equal(mapped, "new\0\0\0\0\0\0", 9);
	assert_succeeds(munmap(mapped, PAGE));
	assert_file_holds("file", "new");
	close(again);
	close(fd);
}

static char *map_to_read(char *at, int fd, off_t offset)
{
	char *mapped = mmap(at, PAGE, PROT_READ, MAP_PRIVATE | (at ? MAP_FIXED : 0), fd, offset);
	assert_ptr_not_equal(mapped, MAP_FAILED);
	return mapped;
}

static void scribble(char *page)
{
	assert_succeeds(mprotect(page, PAGE, READ_WRITE));
	*page = 'x';
	assert_succeeds(mprotect(page, PAGE, PROT_READ));
}

static void mapping_again_drops_a_private_copy(void **state)
{
	int fd = open_with_text("file", "a"), other = open_with_text("other", "c");
	assert_int_equal(pwrite(fd, "b", 1, PAGE), 1);
	char *moved = map_to_read(NULL, fd, 0), *page = map_to_read(NULL, fd, 0);
	assert_int_equal(*map_to_read(page, fd, 0), 'a');
	assert_int_equal(*map_to_read(page, fd, PAGE), 'b');
	assert_int_equal(*map_to_read(page, other, 0), 'c');
	scribble(page);
	assert_int_equal(*map_to_read(page, other, 0), 'c');

	scribble(moved);
	map_to_read(page, fd, 0);
	assert_ptr_equal(mremap(moved, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, page), page);
	assert_int_equal(*page, 'x');
	assert_int_equal(*map_to_read(page, fd, 0), 'a');
	assert_succeeds(munmap(page, PAGE));
	close(other);
	close(fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		file_test(random_stores_writes_and_truncations_agree),
		file_test(stores_outlast_the_process_that_made_them),
		file_test(a_mapping_may_become_writable_and_longer),
		file_test(a_huge_sparse_file_is_cheap_to_map),
		file_test(opening_to_truncate_empties_a_mapping),
		file_test(mapping_again_drops_a_private_copy),
	};
	return run_file_tests(tests);
}
