#include "sentry/task/trace_registers.h"

#include <elf.h>
#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "sentry/mm/io.h"

// In the legacy FPU area, these bytes are software's. A signal frame describes itself there, and ptrace puts
// the enabled features first.
#define SOFTWARE_OFFSET 464
#define SOFTWARE_SIZE 48
#define FRAME_FEATURES_OFFSET (SOFTWARE_OFFSET + 8)
#define FRAME_TRAILER_SIZE 4
// The first word of the XSAVE header says which parts are in use.
#define PARTS_IN_USE_OFFSET sizeof(struct user_fpregs_struct)
#define LEGACY_PARTS 3

static int access_user_area(struct task *tracer, struct tracee *tracee, bool write, uint64_t offset,
			    struct uaddr data)
{
	if (offset % sizeof(uint64_t) || offset >= sizeof(struct user))
		return -EIO;
	uint64_t zero = 0;
	// The debug registers stay clear.
	if (offset >= sizeof tracee->registers && write)
		return data.value == 0 && offset >= offsetof(struct user, u_debugreg) ? 0 : -EIO;
	void *word = offset < sizeof tracee->registers ? (char *)&tracee->registers + offset : (char *)&zero;
	if (!write)
		return copy_to_user(tracer, data, word, sizeof zero);
	memcpy(word, &data.value, sizeof data.value);
	return 0;
}

static int access_general(struct task *tracer, struct tracee *tracee, bool write, struct uaddr buffer,
			  size_t size)
{
	struct user_regs_struct registers = tracee->registers;
	if (!write)
		return copy_to_user(tracer, buffer, &registers, size);
	if (copy_from_user(tracer, &registers, buffer, size))
		return -EFAULT;
	tracee->registers = registers;
	return 0;
}

static int access_fpu(struct task *tracer, struct tracee *tracee, bool write, struct uaddr buffer,
		      size_t size)
{
	char *state = tracee->fpu;
	SCOPED_MEM char *copy = state ? mem_copy(state, tracee->fpu_size) : NULL;
	if (!copy)
		return -ENOMEM;
	if (!write) {
		memset(copy + SOFTWARE_OFFSET, 0, SOFTWARE_SIZE);
		memcpy(copy + SOFTWARE_OFFSET, state + FRAME_FEATURES_OFFSET, sizeof(uint64_t));
		return copy_to_user(tracer, buffer, copy, size);
	}
	if (copy_from_user(tracer, copy, buffer, size))
		return -EFAULT;
	memcpy(copy + SOFTWARE_OFFSET, state + SOFTWARE_OFFSET, SOFTWARE_SIZE);
	if (size <= PARTS_IN_USE_OFFSET && tracee->fpu_size > PARTS_IN_USE_OFFSET + FRAME_TRAILER_SIZE)
		copy[PARTS_IN_USE_OFFSET] |= LEGACY_PARTS;
	memcpy(state, copy, tracee->fpu_size);
	tracee->fpu_changed = true;
	return 0;
}

static int access_set(struct task *tracer, struct tracee *tracee, bool write, uint64_t type,
		      struct uaddr vector)
{
	struct io_segment segment;
	if (copy_from_user(tracer, &segment, vector, sizeof segment))
		return -EFAULT;
	if (segment.length % sizeof(uint64_t))
		return -EINVAL;
	if (type == NT_PRSTATUS)
		segment.length = min_size(segment.length, sizeof tracee->registers);
	else if (type == NT_PRFPREG)
		segment.length = min_size(segment.length, sizeof(struct user_fpregs_struct));
	else if (type == NT_X86_XSTATE)
		segment.length = min_size(segment.length, tracee->fpu_size - FRAME_TRAILER_SIZE);
	else
		return -EINVAL;

	int error = type == NT_PRSTATUS ? access_general(tracer, tracee, write, segment.base, segment.length)
					: access_fpu(tracer, tracee, write, segment.base, segment.length);
	return error ? error : copy_to_user(tracer, vector, &segment, sizeof segment);
}

int trace_registers_request(struct task *tracer, struct tracee *tracee, long request, struct uaddr address,
			    struct uaddr data)
{
	switch (request) {
	case PTRACE_PEEKUSR:
	case PTRACE_POKEUSR:
		return access_user_area(tracer, tracee, request == PTRACE_POKEUSR, address.value, data);
	case PTRACE_GETREGS:
	case PTRACE_SETREGS:
		return access_general(tracer, tracee, request == PTRACE_SETREGS, data,
				      sizeof tracee->registers);
	case PTRACE_GETFPREGS:
	case PTRACE_SETFPREGS:
		return access_fpu(tracer, tracee, request == PTRACE_SETFPREGS, data,
				  sizeof(struct user_fpregs_struct));
	case PTRACE_GETREGSET:
	case PTRACE_SETREGSET:
		return access_set(tracer, tracee, request == PTRACE_SETREGSET, address.value, data);
	default:
		return -EIO;
	}
}
