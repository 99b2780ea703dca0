// Makes the input's syscalls through the real dispatcher. Whichever task runs next makes the next call, so
// forks and threads interleave.
//
// The first byte's low bit makes the workload root; its other bits, unless zero, say which allocation fails.
// Then each call is a 16-bit number and six arguments, and each argument is a byte that gives its kind,
// followed by what that kind reads. Most values of that byte mean the kind that the syscall table suggests,
// so that even random bytes make plausible calls.
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "base/cursor.h"
#include "tests/fuzz/fake_platform.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/kernel.h"
#include "tests/guest/tiny_program.h"

#define SYSCALL_NUMBERS 480
// Data from the input is laid down in the window in slots, which go round.
#define SLOT_SIZE 256
#define SLOT_COUNT (FAKE_WINDOW_SIZE / SLOT_SIZE)

enum argument_kind {
	SMALL,      // a signed byte: descriptors, counts, commands
	MEDIUM,     // 32 bits: flags
	LARGE,      // 64 bits
	PAGES,      // a byte, in pages
	SLOT,       // a byte: points to what is in that slot already
	BYTES,      // a length byte and that many more: points to them
	STRUCTURE,  // a count byte and that many arguments of other kinds: points to them, 8 bytes each
	PATH,       // a byte: points to one of `paths`
	RESULT,     // what the task's last call returned
	DESCRIPTOR, // a byte: one of the first few, or AT_FDCWD
	FLAGS,      // two bytes: each may set a bit
	ARGUMENT_KINDS,
};

static const char *const paths[] = {
	"",
	".",
	"..",
	"a",
	"b",
	"a/b",
	"a/b/c",
	"/tmp",
	KERNEL_TINY_PROGRAM,
	"user.name",
	"/dev/null",
	"/dev/zero",
	"/dev/ptmx",
	"/dev/pts/0",
	"/dev/tty",
	"/dev/fd/0",
	"/proc",
	"/proc/self",
	"/proc/self/fd",
	"/proc/self/fdinfo/0",
	"/proc/self/maps",
	"/proc/self/stat",
	"/proc/self/status",
	"/proc/self/exe",
	"/proc/net/unix",
	"/proc/locks",
};

#define SYSCALL(number, name, format, support, note) [number] = format,
#define ABSENT(number, name, error, note)
static const char *const formats[SYSCALL_NUMBERS] = {
#include "syscalls/table/all.def"
};

static struct cursor input;
static uint8_t failing_allocation;
static size_t next_slot;
static bool window_mapped;

static uint64_t lay_down(const void *data, size_t size)
{
	size_t offset = next_slot++ % SLOT_COUNT * SLOT_SIZE;
	memset(&fake_workload.window[offset], 0, SLOT_SIZE);
	if (data)
		memcpy(&fake_workload.window[offset], data, size);
	return FAKE_WINDOW_ADDRESS + offset;
}

static uint64_t read_flag(void)
{
	uint8_t bit = cursor_u8(&input) % 64;
	return bit < 32 ? UINT64_C(1) << bit : 0;
}

static uint64_t read_plain_argument(enum argument_kind kind, int64_t last_result)
{
	switch (kind) {
	case SMALL:
		return (uint64_t)(int8_t)cursor_u8(&input);
	case MEDIUM:
		return cursor_u32(&input);
	case LARGE:
		return cursor_u64(&input);
	case PAGES:
		return cursor_u8(&input) * GUEST_PAGE_SIZE;
	case SLOT:
		return FAKE_WINDOW_ADDRESS + cursor_u8(&input) * (uint64_t)SLOT_SIZE;
	case BYTES: {
		size_t size = cursor_u8(&input);
		return lay_down(cursor_take(&input, size), size);
	}
	case PATH: {
		const char *path = paths[cursor_u8(&input) % ARRAY_SIZE(paths)];
		return lay_down(path, strlen(path));
	}
	case DESCRIPTOR: {
		int fd = cursor_u8(&input) % 8;
		return (uint64_t)(fd == 7 ? AT_FDCWD : fd);
	}
	case FLAGS: {
		uint64_t first = read_flag();
		return first | read_flag();
	}
	default:
		return (uint64_t)last_result;
	}
}

static enum argument_kind suggested_kind(uint64_t number, size_t index)
{
	static const char letters[] = "fspvbBxoO";
	static const enum argument_kind kinds[] = {DESCRIPTOR, PATH,  STRUCTURE, STRUCTURE, BYTES,
						   SLOT,       FLAGS, FLAGS,     FLAGS};
	const char *format = formats[number];
	const char *letter = format && index < strcspn(format, "=") ? strchr(letters, format[index]) : NULL;
	return letter ? kinds[letter - letters] : SMALL;
}

static uint64_t read_argument(enum argument_kind suggested, int64_t last_result)
{
	uint8_t choice = cursor_u8(&input);
	enum argument_kind kind = choice < 3 * ARGUMENT_KINDS ? choice % ARGUMENT_KINDS : suggested;
	if (kind != STRUCTURE)
		return read_plain_argument(kind, last_result);
	uint64_t fields[16];
	size_t count = cursor_u8(&input) % ARRAY_SIZE(fields);
	for (size_t i = 0; i < count; i++)
		fields[i] = read_plain_argument(cursor_u8(&input) % ARGUMENT_KINDS, last_result);
	return lay_down(fields, count * sizeof(fields[0]));
}

static void next_call(struct stop *stop, int64_t last_result)
{
	if (!window_mapped) {
		window_mapped = true;
		mem_fail_at(failing_allocation);
		stop->kind = STOP_SYSCALL;
		stop->syscall.number = SYS_mmap;
		const uint64_t args[6] = {FAKE_WINDOW_ADDRESS, FAKE_WINDOW_SIZE, PROT_READ | PROT_WRITE,
					  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED};
		memcpy(stop->syscall.args, args, sizeof(args));
		return;
	}
	stop->syscall.number = cursor_u16(&input) % SYSCALL_NUMBERS;
	stop->kind = input.failed ? STOP_GONE : STOP_SYSCALL;
	for (size_t i = 0; i < ARRAY_SIZE(stop->syscall.args); i++)
		stop->syscall.args[i] = read_argument(suggested_kind(stop->syscall.number, i), last_result);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	input = cursor_over(data, size);
	next_slot = 0;
	window_mapped = false;
	fake_workload = (struct fake_workload){.next_stop = next_call};
	const struct tiny_program program = tiny_program(ET_EXEC);
	uint8_t first = cursor_u8(&input);
	failing_allocation = first >> 1;
	kernel_run(&program, sizeof(program), first & 1);
	mem_fail_at(0);
	return 0;
}
