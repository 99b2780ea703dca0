// The XSAVE area of a signal frame.
#include <errno.h>
#include <signal.h>
#include <string.h>

#include "base/host.h"
#include "platform/host/backend.h"

enum {
	FEATURES_LEGACY = 3, // x87 and SSE
	INITIAL_CONTROL_WORD = 0x37f,
	INITIAL_MXCSR = 0x1f80,
	DEFAULT_MXCSR_MASK = 0xffbf,
};

struct xsave {
	uint16_t control_word, status_word, tags, opcode;
	uint64_t instruction, operand;
	uint32_t mxcsr, mxcsr_mask;
	uint8_t registers[432];
	struct _fpx_sw_bytes software;
	uint64_t features_in_use;
	uint64_t reserved[7];
};

_Static_assert(sizeof(struct xsave) == 576, "the legacy area and the header");

static struct _fpx_sw_bytes host_format;
static uint32_t mxcsr_mask;

static void inspect_frame(int signal, siginfo_t *info, void *frame)
{
	const struct xsave *state = (const struct xsave *)((ucontext_t *)frame)->uc_mcontext.fpregs;
	host_format = state->software;
	mxcsr_mask = state->mxcsr_mask ? state->mxcsr_mask : DEFAULT_MXCSR_MASK;
}

int fpu_learn(void)
{
	struct sigaction action = {.sa_sigaction = inspect_frame, .sa_flags = SA_SIGINFO}, previous;
	if (sigaction(SIGUSR2, &action, &previous))
		return host_error();
	raise(SIGUSR2);
	sigaction(SIGUSR2, &previous, NULL);
	return host_format.magic1 == FP_XSTATE_MAGIC1 && host_format.extended_size <= MAX_FPU_SIZE ? 0
												   : -ENOTSUP;
}

size_t fpu_size(void)
{
	return host_format.extended_size;
}

// Without XSAVE the host keeps the legacy area alone, and no header follows it.
static bool has_header(void)
{
	return host_format.xstate_size >= sizeof(struct xsave);
}

void fpu_frame(void *state)
{
	struct xsave *xsave = state;
	xsave->software = host_format;
	if (has_header())
		xsave->features_in_use &= host_format.xstate_bv;
	memcpy((char *)state + host_format.xstate_size, &(uint32_t){FP_XSTATE_MAGIC2}, sizeof(uint32_t));
}

void fpu_initial(void *state)
{
	struct xsave *xsave = memset(state, 0, fpu_size());
	xsave->control_word = INITIAL_CONTROL_WORD;
	xsave->mxcsr = INITIAL_MXCSR;
	xsave->mxcsr_mask = mxcsr_mask;
	if (has_header())
		xsave->features_in_use = FEATURES_LEGACY;
	fpu_frame(state);
}

int fpu_check(void *state)
{
	struct xsave *xsave = state;
	if (xsave->mxcsr & ~mxcsr_mask)
		return -EINVAL;
	if (has_header()) {
		static const uint64_t zeros[ARRAY_SIZE(xsave->reserved)];
		if (xsave->software.magic1 != FP_XSTATE_MAGIC1) {
			xsave->features_in_use = FEATURES_LEGACY;
			memset(xsave->reserved, 0, sizeof zeros);
		}
		if (xsave->features_in_use & ~host_format.xstate_bv ||
		    memcmp(xsave->reserved, zeros, sizeof zeros) != 0)
			return -EINVAL;
	}
	fpu_frame(state);
	return 0;
}
