#include "sentry/task/bpf.h"

#include <string.h>

#define LOAD_INPUT (BPF_LD | BPF_W | BPF_ABS)

static bool arithmetic_is_valid(const struct sock_filter *step)
{
	bool constant = BPF_SRC(step->code) == BPF_K;
	switch (BPF_OP(step->code)) {
	case BPF_DIV:
		return !constant || step->k != 0;
	case BPF_LSH:
	case BPF_RSH:
		return !constant || step->k < 32;
	case BPF_NEG:
		return constant;
	default:
		return BPF_OP(step->code) <= BPF_AND || BPF_OP(step->code) == BPF_XOR;
	}
}

// `left` counts the steps after this one.
static bool step_is_valid(const struct sock_filter *step, size_t left)
{
	switch (step->code) {
	case LOAD_INPUT:
		return step->k < sizeof(struct seccomp_data) && step->k % sizeof(uint32_t) == 0;
	case BPF_LD | BPF_MEM:
	case BPF_LDX | BPF_MEM:
	case BPF_ST:
	case BPF_STX:
		return step->k < BPF_MEMWORDS;
	case BPF_JMP | BPF_JA:
		return step->k < left;
	case BPF_LD | BPF_IMM:
	case BPF_LDX | BPF_IMM:
	case BPF_LD | BPF_LEN:
	case BPF_LDX | BPF_LEN:
	case BPF_MISC | BPF_TAX:
	case BPF_MISC | BPF_TXA:
	case BPF_RET | BPF_K:
	case BPF_RET | BPF_A:
		return true;
	default:
		break;
	}
	if (step->code > UINT8_MAX)
		return false;
	if (BPF_CLASS(step->code) == BPF_ALU)
		return arithmetic_is_valid(step);
	return BPF_CLASS(step->code) == BPF_JMP && BPF_OP(step->code) >= BPF_JEQ &&
	       BPF_OP(step->code) <= BPF_JSET && step->jt < left && step->jf < left;
}

bool bpf_is_valid(const struct sock_filter *program, size_t length)
{
	for (size_t i = 0; i < length; i++) {
		if (!step_is_valid(&program[i], length - i - 1))
			return false;
	}
	return length > 0 && BPF_CLASS(program[length - 1].code) == BPF_RET;
}

bool bpf_reads(const struct sock_filter *program, size_t length, size_t offset, size_t size)
{
	for (size_t i = 0; i < length; i++) {
		if (program[i].code == LOAD_INPUT && program[i].k - offset < size)
			return true;
	}
	return false;
}

static uint32_t load(const struct sock_filter *step, const struct seccomp_data *input, const uint32_t *memory)
{
	uint32_t word = step->k;
	if (BPF_MODE(step->code) == BPF_ABS)
		memcpy(&word, (const char *)input + step->k, sizeof word);
	else if (BPF_MODE(step->code) == BPF_MEM)
		word = memory[step->k];
	else if (BPF_MODE(step->code) == BPF_LEN)
		word = sizeof *input;
	return word;
}

static uint32_t calculate(unsigned operation, uint32_t left, uint32_t right)
{
	switch (operation) {
	case BPF_ADD:
		return left + right;
	case BPF_SUB:
		return left - right;
	case BPF_MUL:
		return left * right;
	case BPF_DIV:
		return left / right;
	case BPF_OR:
		return left | right;
	case BPF_AND:
		return left & right;
	case BPF_XOR:
		return left ^ right;
	case BPF_LSH:
		return left << right % 32;
	case BPF_RSH:
		return left >> right % 32;
	default:
		return -left;
	}
}

static uint32_t jump_distance(const struct sock_filter *step, uint32_t left, uint32_t right)
{
	switch (BPF_OP(step->code)) {
	case BPF_JEQ:
		return left == right ? step->jt : step->jf;
	case BPF_JGT:
		return left > right ? step->jt : step->jf;
	case BPF_JGE:
		return left >= right ? step->jt : step->jf;
	case BPF_JSET:
		return left & right ? step->jt : step->jf;
	default:
		return step->k;
	}
}

uint32_t bpf_run(const struct sock_filter *program, const struct seccomp_data *input)
{
	uint32_t accumulator = 0, index = 0, memory[BPF_MEMWORDS] = {0};
	for (const struct sock_filter *step = program;; step++) {
		uint32_t operand = BPF_SRC(step->code) == BPF_X ? index : step->k;
		switch (BPF_CLASS(step->code)) {
		case BPF_LD:
			accumulator = load(step, input, memory);
			break;
		case BPF_LDX:
			index = load(step, input, memory);
			break;
		case BPF_ST:
			memory[step->k] = accumulator;
			break;
		case BPF_STX:
			memory[step->k] = index;
			break;
		case BPF_ALU:
			if (BPF_OP(step->code) == BPF_DIV && operand == 0)
				return 0;
			accumulator = calculate(BPF_OP(step->code), accumulator, operand);
			break;
		case BPF_JMP:
			step += jump_distance(step, accumulator, operand);
			break;
		case BPF_MISC:
			if (BPF_MISCOP(step->code) == BPF_TAX)
				index = accumulator;
			else
				accumulator = index;
			break;
		default:
			return BPF_RVAL(step->code) == BPF_A ? accumulator : step->k;
		}
	}
}
