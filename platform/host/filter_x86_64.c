// The stubs' seccomp filter. It is plain BPF because libseccomp cannot test the instruction pointer.
//
// A syscall instruction outside the stub's few traps. From inside, only the calls listed here get further,
// with their flags fixed; anything else kills the stub, and with it the sandbox.
#include <asm/prctl.h>
#include <errno.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/host.h"
#include "platform/host/backend.h"

#ifndef SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
#define SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV (1UL << 5)
#endif

#define LOW(field) offsetof(struct seccomp_data, field)
#define HIGH(field) (offsetof(struct seccomp_data, field) + 4)

struct program {
	struct sock_filter code[128];
	unsigned short length;
};

static void emit(struct program *program, uint16_t code, uint32_t operand, uint8_t if_true, uint8_t if_false)
{
	ASSERT(program->length < ARRAY_SIZE(program->code));
	program->code[program->length++] = (struct sock_filter){code, if_true, if_false, operand};
}

static void load(struct program *program, uint32_t field)
{
	emit(program, BPF_LD | BPF_W | BPF_ABS, field, 0, 0);
}

static void finish(struct program *program, uint32_t action)
{
	emit(program, BPF_RET | BPF_K, action, 0, 0);
}

static void finish_if(struct program *program, uint16_t test, uint32_t value, uint32_t action)
{
	emit(program, BPF_JMP | test | BPF_K, value, 0, 1);
	finish(program, action);
}

static void finish_unless(struct program *program, uint16_t test, uint32_t value, uint32_t action)
{
	emit(program, BPF_JMP | test | BPF_K, value, 1, 0);
	finish(program, action);
}

// Starts the instructions for one call; returns what end_call needs to skip them for any other.
static unsigned begin_call(struct program *program, uint32_t number)
{
	emit(program, BPF_JMP | BPF_JEQ | BPF_K, number, 0, 0);
	return program->length;
}

static void end_call(struct program *program, unsigned begin)
{
	finish(program, SECCOMP_RET_KILL_PROCESS);
	program->code[begin - 1].jf = (uint8_t)(program->length - begin);
}

static void permit_values(struct program *program, uint32_t number, uint32_t field, const uint32_t *values,
			  size_t count, uint32_t action)
{
	unsigned begin = begin_call(program, number);
	load(program, field);
	for (size_t i = 0; i < count; i++)
		finish_if(program, BPF_JEQ, values[i], action);
	end_call(program, begin);
}

static void trap_outside_stub(struct program *program)
{
	uint64_t area = stub_area_address();
	load(program, LOW(arch));
	finish_unless(program, BPF_JEQ, AUDIT_ARCH_X86_64, SECCOMP_RET_TRAP);
	load(program, HIGH(instruction_pointer));
	finish_unless(program, BPF_JEQ, (uint32_t)(area >> 32), SECCOMP_RET_TRAP);
	load(program, LOW(instruction_pointer));
	finish_unless(program, BPF_JGT, stub_image_header()->host_calls_begin, SECCOMP_RET_TRAP);
	finish_if(program, BPF_JGT, stub_image_header()->host_calls_end, SECCOMP_RET_TRAP);
}

// The three calls that a stub makes by itself. A shared futex must lie in the stub's area: one in a mapped
// file could reach a host process.
static void permit_waiting(struct program *program)
{
	finish_if(program, BPF_JEQ, SYS_sched_yield, SECCOMP_RET_ALLOW);
	finish_if(program, BPF_JEQ, SYS_rt_sigreturn, SECCOMP_RET_ALLOW);
	unsigned begin = begin_call(program, SYS_futex);
	load(program, HIGH(args[0]));
	finish_unless(program, BPF_JEQ, (uint32_t)(stub_area_address() >> 32), SECCOMP_RET_KILL_PROCESS);
	load(program, LOW(args[1]));
	finish_if(program, BPF_JEQ, FUTEX_WAKE, SECCOMP_RET_ALLOW);
	finish_if(program, BPF_JEQ, FUTEX_WAIT, SECCOMP_RET_ALLOW);
	end_call(program, begin);
}

static void permit_orders(struct program *program, uint32_t action)
{
	static const uint32_t calls[] = {SYS_mmap,   SYS_munmap, SYS_mprotect,
					 SYS_mremap, SYS_msync,  SYS_mincore};
	static const uint32_t advice[] = {
		MADV_DONTNEED,   MADV_FREE,          MADV_REMOVE,         MADV_DONTFORK,
		MADV_DOFORK,     MADV_WIPEONFORK,    MADV_KEEPONFORK,     MADV_HUGEPAGE,
		MADV_NOHUGEPAGE, MADV_POPULATE_READ, MADV_POPULATE_WRITE,
	};
	static const uint32_t bases[] = {ARCH_SET_FS, ARCH_SET_GS};
	static const uint32_t self[] = {RUSAGE_SELF};
	const uint32_t clone_flags[] = {(uint32_t)stub_clone_call(true, 0, 0).args[0],
					(uint32_t)stub_clone_call(false, 0, 0).args[0]};

	for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
		finish_if(program, BPF_JEQ, calls[i], action);
	permit_values(program, SYS_madvise, LOW(args[2]), advice, ARRAY_SIZE(advice), action);
	permit_values(program, SYS_arch_prctl, LOW(args[0]), bases, ARRAY_SIZE(bases), action);
	permit_values(program, SYS_getrusage, LOW(args[0]), self, ARRAY_SIZE(self), action);
	permit_values(program, SYS_clone, LOW(args[0]), clone_flags, ARRAY_SIZE(clone_flags), action);
}

int stub_filter_install(bool gated)
{
	struct program program = {0};
	trap_outside_stub(&program);
	load(&program, LOW(nr));
	if (gated)
		permit_waiting(&program);
	permit_orders(&program, gated ? SECCOMP_RET_USER_NOTIF : SECCOMP_RET_ALLOW);
	finish(&program, SECCOMP_RET_KILL_PROCESS);

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
		return host_error();
	struct sock_fprog filter = {program.length, program.code};
	unsigned long flags = gated ? SECCOMP_FILTER_FLAG_NEW_LISTENER : 0;
	// Since Linux 5.19 a signal need not restart a call that the Sentry is already looking at.
	long result =
		host_result(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
				    gated ? flags | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV : flags, &filter));
	if (result == -EINVAL && gated)
		result = host_result(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter));
	return (int)result;
}
