// Executes the input as a program: ELF headers, interpreters and `#!` lines, up to the first instruction.
#include "tests/fuzz/fake_platform.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/kernel.h"

static void end_at_once(struct stop *stop, int64_t last_result)
{
	stop->kind = STOP_GONE;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fake_workload.next_stop = end_at_once;
	kernel_run(data, size, false);
	return 0;
}
