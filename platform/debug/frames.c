#include "platform/debug/frames.h"

#define UNW_LOCAL_ONLY
#include <libunwind.h>

void frames_walk(void *interrupted, bool (*visit)(int depth, uintptr_t address))
{
	unw_context_t here;
	unw_cursor_t cursor;
	if (!interrupted && unw_getcontext(&here) < 0)
		return;
	if (unw_init_local2(&cursor, interrupted ? interrupted : &here,
			    interrupted ? UNW_INIT_SIGNAL_FRAME : 0) < 0)
		return;

	for (int depth = 0;; depth++) {
		unw_word_t address;
		if (unw_get_reg(&cursor, UNW_REG_IP, &address) < 0)
			return;
		// A return address can lie just past the end of the function that made the call.
		if (!visit(depth, depth == 0 ? address : address - 1) || unw_step(&cursor) <= 0)
			return;
	}
}
