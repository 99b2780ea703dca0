// The stub's part of an address space, and the image that is loaded there. Read by the assembler too.
//
// The area starts on a 4 GiB boundary just below the vDSO, so the upper half of an address tells whether it
// lies inside, both to a seccomp filter and to the stub.
#pragma once

#define STUB_AREA_ALIGNMENT 0x100000000
#define STUB_CODE_SIZE 0x4000
// One private page: the first stack of a forked stub, and scratch memory for a traced one.
#define STUB_SCRATCH_OFFSET 0x10000
#define STUB_DOORBELLS_OFFSET 0x20000
#define STUB_BULLETIN_OFFSET 0x140000
// A seat for each thread of the space: its signal stack, then its mailbox.
#define STUB_SEATS_OFFSET 0x180000
#define STUB_SEAT_SIZE 0x10000
#define STUB_STACK_SIZE 0x6000

// Offsets from GS, which points to the mailbox, of struct shortcut's members.
#define SHORTCUT_RAX 0
#define SHORTCUT_RDI 8
#define SHORTCUT_RSI 16
#define SHORTCUT_RDX 24
#define SHORTCUT_R10 32
#define SHORTCUT_R8 40
#define SHORTCUT_R9 48
#define SHORTCUT_RIP 56
#define SHORTCUT_RSP 64
#define SHORTCUT_EFLAGS 72
#define SHORTCUT_CAPTURE 80

#define X32_SYSCALL_BIT 0x40000000
#define SIGNAL_FROM_SECCOMP 1 // as a signal's code

#ifndef __ASSEMBLER__

#include <stdint.h>

// The start of the image. The Sentry fills in the settings before it makes the image read-only.
struct stub_header {
	// Offsets into the image.
	uint32_t signal_handler, signal_return;
	uint32_t host_calls_begin, host_calls_end; // the only syscall instructions that the filter honours
	uint32_t shortcut_entry;
	uint32_t shortcut_tag; // an immediate operand: the negated, byte-swapped upper half of the area's
			       // address
	uint32_t traced_call, traced_swap;

	// Settings.
	uint32_t has_fsgsbase;
	int32_t seats_fd;
};

// A host call that the Sentry has ordered.
struct host_call {
	uint64_t number;
	uint64_t args[6];
};

// Not a syscall: compare-and-swap of the word at args[0], from args[1] to args[2]. Gives the old value.
#define HOST_CALL_SWAP_WORD UINT64_MAX

#endif
