// x86 code cannot be decoded backwards in general, so only the shapes that C libraries and Go give their
// syscalls are recognised, each distinctive enough not to be the tail of something else.
#include "sentry/shortcut/trampoline.h"

#include <string.h>

#include "platform/x86_64.h"

enum {
	ANY = 0x100,
	END = 0x101,
	NUMBER = 0x102, // the call's number, as four bytes

	SIDE_EXIT = 40, // where a branch out of the copied code is sent
	OPCODE_JUMP = 0xe9,
};

const uint8_t hold_instruction[2] = {0xeb, 0xfe};

// From the instruction to replace, which has five bytes or more, up to the syscall instruction.
struct shape {
	uint16_t bytes[16];
	uint8_t displacement_at; // of an operand relative to the instruction pointer, or 0
	uint8_t branch_at;       // of a short branch's distance, or 0
};

// clang-format off
static const struct shape shapes[] = {
	{.bytes = {0xb8, NUMBER, END}},                         // mov $N, %eax
	{.bytes = {0x48, 0xc7, 0xc0, NUMBER, END}},             // mov $N, %rax
	{.bytes = {0xb8, NUMBER, 0x31, 0xff, END}},             // ...; xor %edi, %edi
	{.bytes = {0xb8, NUMBER, 0x31, 0xd2, END}},             // ...; xor %edx, %edx
	{.bytes = {0xb8, NUMBER, 0x40, 0x80, 0xf6, ANY, END}},  // ...; xor $K, %sil
	{.bytes = {0xb8, NUMBER, 0x8b, 0x7c, 0x24, ANY, END}},  // ...; mov K(%rsp), %edi
	// glibc's syscall(): mov 8(%rsp), %r9
	{.bytes = {0x4c, 0x8b, 0x4c, 0x24, 0x08, END}},
	// glibc's read with threads: mov K(%rsp), %rsi; mov %eax, %r8d; mov K(%rsp), %edi; xor %eax, %eax
	{.bytes = {0x48, 0x8b, 0x74, 0x24, ANY, 0x41, 0x89, 0xc0, 0x8b, 0x7c, 0x24, ANY, 0x31, 0xc0, END}},
	// and without: cmpb $0, K(%rip); je; xor %eax, %eax
	{.bytes = {0x80, 0x3d, ANY, ANY, ANY, ANY, 0x00, 0x74, ANY, 0x31, 0xc0, END}, 2, 8},
};
// clang-format on

static size_t shape_length(const struct shape *shape)
{
	size_t length = 0;
	for (const uint16_t *byte = shape->bytes; *byte != END; byte++)
		length += *byte == NUMBER ? sizeof(uint32_t) : 1;
	return length;
}

static bool shape_matches(const struct shape *shape, const uint8_t *code, uint32_t number)
{
	for (const uint16_t *byte = shape->bytes; *byte != END; byte++) {
		if (*byte == NUMBER ? memcmp(code, &number, sizeof number) != 0
				    : *byte != ANY && *byte != *code)
			return false;
		code += *byte == NUMBER ? sizeof number : 1;
	}
	return true;
}

static bool takes_wide_immediate(uint8_t opcode)
{
	return opcode == 0xc7 || opcode == 0x81 || opcode == 0x69 || opcode == 0xf7;
}

// `mov $N, %eax` is also how `mov $N, %r8d` ends, and a store of N at displacement -0x48.
static bool may_be_a_tail(const uint8_t *code)
{
	if (code[0] != 0xb8)
		return false;
	return code[-1] == 0x41 || (takes_wide_immediate(code[-2]) && code[-1] >> 6 == 1) ||
	       (takes_wide_immediate(code[-3]) && (code[-2] & 0xc7) == 0x44);
}

// Stores the distance from the end of the four bytes at `field`, whose address is `at`, to `target`.
static bool store_distance(uint8_t *field, uint64_t at, uint64_t target)
{
	int64_t distance = (int64_t)(target - at - sizeof(int32_t));
	int32_t narrow = (int32_t)distance;
	memcpy(field, &narrow, sizeof narrow);
	return narrow == distance;
}

static bool relocate(const struct shape *shape, uint8_t *code, uint64_t origin, uint64_t address)
{
	bool near = true;
	if (shape->displacement_at) {
		int32_t old;
		size_t at = shape->displacement_at;
		memcpy(&old, code + at, sizeof old);
		near = store_distance(code + at, address + at, origin + at + sizeof old + (uint64_t)old);
	}
	if (shape->branch_at) {
		size_t next = shape->branch_at + 1;
		uint64_t target = origin + next + (uint64_t)(int8_t)code[shape->branch_at];
		code[shape->branch_at] = (uint8_t)(SIDE_EXIT - next);
		code[SIDE_EXIT] = OPCODE_JUMP;
		near &= store_distance(code + SIDE_EXIT + 1, address + SIDE_EXIT + 1, target);
	}
	return near;
}

// lea site(%rip), %r11; jmp *entry(%rip)
static bool append_departure(struct trampoline *out, uint64_t address, uint64_t site)
{
	static const uint8_t departure[] = {0x4c, 0x8d, 0x1d, 0, 0, 0, 0, 0xff, 0x25, 0, 0, 0, 0};
	uint8_t *code = memcpy(out->code + out->copied_bytes, departure, sizeof departure);
	uint64_t at = address + out->copied_bytes;
	return store_distance(code + 3, at + 3, site) &&
	       store_distance(code + 9, at + 9, address + offsetof(struct trampoline, entry));
}

bool trampoline_build(const uint8_t code[SITE_BYTES], uint64_t site, uint64_t number, uint64_t address,
		      uint64_t entry, struct trampoline *out, uint8_t jump[JUMP_SIZE])
{
	const uint8_t *instruction = code + SITE_BYTES - SYSCALL_INSTRUCTION_SIZE;
	if (instruction[0] != 0x0f || instruction[1] != 0x05)
		return false;
	for (const struct shape *shape = shapes; shape < shapes + ARRAY_SIZE(shapes); shape++) {
		size_t length = shape_length(shape);
		const uint8_t *start = instruction - length;
		if (!shape_matches(shape, start, (uint32_t)number) || may_be_a_tail(start))
			continue;
		uint64_t origin = site - SYSCALL_INSTRUCTION_SIZE - length;
		*out = (struct trampoline){.entry = entry,
					   .origin = (int32_t)(origin - address),
					   .copied_bytes = (uint8_t)length};
		memcpy(out->code, start, length);
		jump[0] = OPCODE_JUMP;
		return store_distance(jump + 1, origin + 1, address) &&
		       relocate(shape, out->code, origin, address) && append_departure(out, address, site);
	}
	return false;
}

uint64_t trampoline_original(const struct trampoline *trampoline, uint64_t address, uint64_t offset)
{
	if (offset != SIDE_EXIT)
		return address + (uint64_t)trampoline->origin + min_size(offset, trampoline->copied_bytes);
	int32_t distance;
	memcpy(&distance, trampoline->code + SIDE_EXIT + 1, sizeof distance);
	return address + SIDE_EXIT + JUMP_SIZE + (uint64_t)distance;
}
